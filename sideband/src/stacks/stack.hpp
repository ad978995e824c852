// One call stack, with all that is needed to go on with it later.
#pragma once

#include "sideband/call_stacks.hpp"
#include "stacks/arrivals.hpp"

namespace ptsb::stacks {

// A branch that has run, but whose target has not been seen yet.
struct PendingBranch {
  Ending ending = Ending::none;
  CodePoint from;
  Address after{};  // the instruction that follows it
};

// A system call or an interrupt that has stopped the thread, and where the thread should resume.
struct Suspension {
  Address resume{};
  std::uint8_t syscall_size = 0;  // 0 for an interrupt
  bool in_kernel = false;
  PendingBranch branch;      // that was pending when it stopped
  bool left_kernel = false;  // the kernel's part was traced, and is over

  // A restarted system call runs again. The 32-bit vdso goes on after the INT that follows it.
  [[nodiscard]] bool resumes_at(Address address) const {
    return address == resume || address + syscall_size == resume ||
           (address == resume + syscall_size && raw(address) >> 32 == 0 &&
            branch.from.file != nullptr && branch.from.file->kind == CodeFile::Kind::vdso);
  }
};

struct AddressRange {
  Address begin{};
  std::uint64_t size = 0;
  [[nodiscard]] bool holds(Address address) const { return address - begin < size; }
};

// What is tracked for each Frame besides its public members.
struct FrameDetails {
  const Routine* routine = nullptr;  // the whole function; null for unknown frames
  AddressRange range;                // the part that is running: the function, or its cold part
  Address return_address{};          // 0 if it is not known, or the frame was not called
  Address after_setjmp{};            // where a longjmp to this frame would land
  Switching switching = Switching::none;
  bool suspends = false;           // a signal handler or a kernel entry; see Stack::suspended
  bool pushed_address = false;     // by a call within itself, so its next return may be a jump
  bool returned = false;           // a signal handler that is now in its trampoline
  bool has_parked_caller = false;  // its callers are those of one of the parked stacks

  [[nodiscard]] bool returns_to(Address address) const {
    return address == return_address && address != Address{};
  }
};

// Outermost first.
struct Stack {
  std::vector<Frame> frames;
  std::vector<FrameDetails> details;  // one for each frame
  std::vector<Suspension> suspended;  // one for each frame that `suspends`
};

inline bool caller_unknown(const Frame& frame) {
  return frame.origin == Frame::Kind::found || frame.origin == Frame::Kind::revealed;
}

// Whether two stacks have the same calls, so that either can stand for the other.
bool has_same_calls(const Stack& one, const Stack& other);

}  // namespace ptsb::stacks
