// Follows one thread's flow, and keeps its call stack.
#pragma once

#include <functional>
#include <utility>

#include "sideband/call_stacks.hpp"
#include "sideband/lookup_cache.hpp"
#include "symbols/symbol_index.hpp"

namespace ptsb::stacks {

using symbols::Position;
using symbols::Role;
using symbols::Routine;

// What the threads of one flow share.
struct StackContext {
  Symbols symbols;
  CallObserver* observer = nullptr;
  LookupCache<Position> positions;

  [[nodiscard]] Symbols::Index& index() const { return Symbols::Index::of(symbols); }
};

// A call, return or jump changes the stack only when the first block at its target is seen: that
// is its "arrival". So after a jump to an unmapped address, the stack still shows who jumped.
class ThreadStack {
 public:
  // More than an 8 MB stack can hold. A deeper stack drops all of its frames and starts again.
  static constexpr std::size_t most_frames = std::size_t{1} << 20;

  explicit ThreadStack(StackContext& context) : context_(context) {}

  void add(const Batch& batch);
  void add(const Event& event);
  void add(const Gap& gap);
  void finish();
  [[nodiscard]] std::vector<Frame> frames() const;

 private:
  using Exit = CallObserver::Exit;

  // A branch that has run, but whose target has not been seen yet.
  struct PendingBranch {
    Ending ending = Ending::none;
    CodePoint from;
    Address after{};  // the instruction that follows it
  };

  // A system call or an interrupt that has stopped the thread, and where the thread should resume.
  struct Suspension {
    Address resume{};
    std::uint8_t syscall_size = 0;  // 0 for an interrupt; a restart resumes so many bytes earlier
    bool in_kernel = false;
    PendingBranch branch;      // that was pending when it stopped
    bool left_kernel = false;  // the kernel's part was traced, and is over
  };

  struct Range {
    Address begin{};
    std::uint64_t size = 0;
    [[nodiscard]] bool holds(Address address) const { return address - begin < size; }
  };

  // What is tracked for each Frame besides its public members.
  struct FrameDetails {
    const Routine* routine = nullptr;  // the whole function; null for unknown frames
    Range range;                       // the part that is running: the function, or its cold part
    Address return_address{};          // 0 if it is not known, or the frame was not called
    Address after_setjmp{};            // where a longjmp to this frame would land
    bool suspends = false;             // a signal handler or a kernel entry; see suspended_
    bool called_ahead = false;         // it pushed an address, so its next return may be a jump
    bool returned = false;             // a signal handler that is now in its trampoline

    [[nodiscard]] bool returns_to(Address address) const {
      return address == return_address && address != Address{};
    }
  };

  // The first instruction at the target of a branch, and the function that it lies in.
  struct Arrival {
    CodePoint point;
    Position position;
    [[nodiscard]] const Routine& routine() const { return *position.routine; }
    // In code without symbols, any address may be the start of a function.
    [[nodiscard]] bool at_start() const {
      return position.offset == 0 || routine().role == Role::unbounded;
    }
  };

  static bool is_call(Ending ending) {
    return ending == Ending::call || ending == Ending::indirect_call;
  }
  static bool is_jump(Ending ending) {
    return ending <= Ending::jump || ending == Ending::indirect_jump;
  }

  void take_last_run(bool in_kernel);
  bool follow_plain_branch(const Run*& to, const Run* end);
  [[gnu::always_inline]] inline Arrival locate(const Run& run);
  void arrive(const Run& run);
  bool resume(const Arrival& arrival);
  void recover(const Arrival& arrival);
  void call(const Arrival& arrival, const PendingBranch& branch);
  void jump(const Arrival& arrival, const PendingBranch& branch);
  bool unwind(const Arrival& arrival);
  void return_to(const Arrival& arrival, PendingBranch branch);
  bool return_to_caller(Address address, Exit exit);
  void leave_kernel();
  void lose_track();
  void enter_stub();
  void apply_lost_return();

  void push(const Arrival& arrival, Frame::Kind kind, const FrameDetails& how,
            const Frame* replaced = nullptr);
  void push_found(const Arrival& arrival);
  void reveal(const Arrival& arrival, std::size_t index, Exit exit);
  void pop_to(std::size_t size, Exit exit);
  void move_within_top(const Arrival& arrival);
  [[nodiscard]] std::optional<std::size_t> innermost(
      const std::function<bool(std::size_t)>& matches) const;

  StackContext& context_;
  std::vector<Frame> frames_;
  std::vector<FrameDetails> details_;  // one for each frame
  std::vector<Suspension> suspended_;  // one for each frame that `suspends`

  Place place_;
  Moment now_;
  bool uncertain_ = false;
  bool kernel_ = false;
  bool renamed_ = false;  // the comm has changed since the last run

  Run last_{};  // the last run, until take_last_run() clears its block
  PendingBranch branch_;
  std::optional<Suspension> suspension_;
  std::optional<Arrival> stub_;  // the PLT stub or retpoline that branch_ passes through
  CodePoint in_stub_;            // the last instruction that ran in that stub
  bool lost_ = true;             // flow has not started yet, or is in a gap
  Moment lost_at_;
  bool drops_frames_ = false;  // drop all frames when the present gap ends
};

}  // namespace ptsb::stacks
