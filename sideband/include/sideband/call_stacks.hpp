// Each thread's call stack, worked out from its flow alone.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "sideband/symbols.hpp"

namespace ptsb {

// A point in one thread's execution.
struct Moment {
  Time time{};
  std::uint64_t instructions = 0;  // that the thread ran before it
};

struct Frame {
  // How the frame came to be.
  enum class Kind : std::uint8_t {
    call,
    tail_call,  // it replaced the function that was called
    signal,
    system_call,  // only where the kernel is traced
    interrupt,    // only where the kernel is traced
    found,        // the trace starts or resumes inside it, so its caller is not known
    revealed,     // the caller of the found or revealed frame that just left
    unknown,      // stands for any number of frames that a gap hides
  };

  const Function* function = nullptr;  // never null
  Kind kind = Kind::call;
  Kind origin = Kind::call;  // as `kind`; for a tail call, that of the frame it replaced
  bool uncertain = false;    // entered in uncertain flow
  bool before_gap = false;   // it may have returned unseen
  Moment entered;
  // Its last instruction: in all but the innermost frame, the call. No file if none is known.
  CodePoint at;
  CodePoint jumped_from;  // for a tail call, the jump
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
  };

  virtual ~CallObserver() = default;
  virtual void enter(const Place& place, std::span<const Frame> stack) = 0;
  virtual void leave(const Place& place, std::span<const Frame> stack, Moment now, Exit exit) = 0;
};

// PLT stubs get no frame, and a tail call replaces its caller, as on the real stack.
class PTSB_EXPORT CallStacks {
 public:
  explicit CallStacks(const Symbols& symbols, CallObserver* observer = nullptr);
  CallStacks(CallStacks&&) noexcept;
  CallStacks& operator=(CallStacks&&) noexcept;
  ~CallStacks();

  // Takes every item of one Flow, in order; keep that Flow until the last call of any member.
  // Throws std::invalid_argument for a batch made with FlowOptions::counts_only.
  void add(const Item& item);
  // Outermost first, as of the thread's last instruction.
  [[nodiscard]] std::vector<Frame> stack(const Thread& thread) const;
  // Makes all frames leave.
  void finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

PTSB_EXPORT std::string_view name(Frame::Kind kind);
PTSB_EXPORT std::string_view name(CallObserver::Exit exit);

}  // namespace ptsb
