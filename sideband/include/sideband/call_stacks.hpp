// Each thread's call stack, worked out from its flow alone.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "sideband/symbols.hpp"

namespace ptsb {

// A point in one thread's execution.
struct Moment {
  Time time{};
  std::uint64_t instructions = 0;  // that the thread ran before it
  std::uint64_t off_cpu = 0;       // as in a Batch
};

struct Frame {
  // How the frame came to be.
  enum class Kind : std::uint8_t {
    call,
    tail_call,  // it replaced the function that was called
    signal,
    system_call,   // only where the kernel is traced
    interrupt,     // only where the kernel is traced
    found,         // the trace starts or resumes inside it, so its caller is not known
    revealed,      // the caller of the found or revealed frame that just left
    unknown,       // stands for any number of frames that a gap hides
    started,       // the first on the stack of a new program, thread or coroutine
    resumed,       // it enters again, as its coroutine goes on
    inherited,     // it enters in a forked child, which has a copy of its parent's stack
    lazy_binding,  // the dynamic linker looks up the callee; observers see no calls inside it
    inlined,       // only with StackOptions::inlined
  };

  const Function* function = nullptr;  // never null
  Kind kind = Kind::call;
  Kind origin = Kind::call;  // as `kind`; for a tail call, that of the frame it replaced. It is
                             // kept when the frame enters again
  bool uncertain = false;    // entered in uncertain flow
  bool before_gap = false;   // it may have returned unseen
  Moment entered;
  // Its last instruction: in all but the innermost frame, the call. No file if none is known.
  CodePoint at;
  CodePoint jumped_from;  // if it was entered by a tail call, the jump
};

// `stack` is outermost first, and ends with the frame that enters or leaves. Calls nest properly
// within each thread.
class PTSB_EXPORT CallObserver {
 public:
  enum class Exit : std::uint8_t {
    returned,
    tail_call,
    unwound,  // by longjmp, an exception or exec
    lost,     // in a gap, or still running when the trace ends
    parked,   // the thread goes to another stack, and this one may be resumed
  };

  virtual ~CallObserver() = default;
  virtual void enter(const Place& place, std::span<const Frame> stack) = 0;
  virtual void leave(const Place& place, std::span<const Frame> stack, Moment now, Exit exit) = 0;
};

struct StackOptions {
  // If set, each inlined function for which it is true gets a frame. That takes debug information.
  std::function<bool(const Function&)> inlined;
};

// PLT stubs get no frame, and a tail call replaces its caller, as on the real stack.
class PTSB_EXPORT CallStacks {
 public:
  explicit CallStacks(const Symbols& symbols, CallObserver* observer = nullptr,
                      StackOptions options = {});
  CallStacks(CallStacks&&) noexcept;
  CallStacks& operator=(CallStacks&&) noexcept;
  ~CallStacks();

  // Takes every item of one Flow, in order; keep that Flow until the last call of any member.
  // Throws std::invalid_argument for a batch made with FlowOptions::counts_only.
  void add(const Item& item);
  // Outermost first, as of the thread's last instruction, or the one at which it was interrupted.
  // It has no inlined frames; Symbols::source() gives those of each Frame::at.
  [[nodiscard]] std::vector<Frame> stack(const Thread& thread) const;
  // Makes all frames leave.
  void finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The frames of an observer's stack that are on the real one.
PTSB_EXPORT std::vector<Frame> without_inlined(std::span<const Frame> stack);

PTSB_EXPORT std::string_view name(Frame::Kind kind);
PTSB_EXPORT std::string_view name(CallObserver::Exit exit);

}  // namespace ptsb
