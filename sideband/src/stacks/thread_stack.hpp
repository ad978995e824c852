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

// A branch takes effect when flow arrives at its target. So after a jump into nowhere, the stack
// still shows who jumped.
class ThreadStack {
 public:
  // Deeper than an 8 MB stack can be. Beyond it, the outer frames are given up.
  static constexpr std::size_t most_frames = std::size_t{1} << 20;

  explicit ThreadStack(StackContext& context) : context_(context) {}

  void add(const Batch& batch);
  void add(const Event& event);
  void add(const Gap& gap);
  void finish();
  [[nodiscard]] std::vector<Frame> frames() const;

 private:
  using Exit = CallObserver::Exit;

  // A branch that has not arrived yet.
  struct Transfer {
    Ending ending = Ending::none;
    CodePoint from;
    Address after{};  // the instruction that follows it
  };

  // The thread's own flow is suspended, by a system call or an interrupt.
  struct Suspension {
    Address resume{};
    std::uint8_t restart = 0;  // a restarted system call resumes so many bytes earlier
    bool in_kernel = false;
    Transfer transfer;         // that was under way
    bool left_kernel = false;  // the kernel's part was traced, and is over
  };

  struct Range {
    Address begin{};
    std::uint64_t size = 0;
    [[nodiscard]] bool holds(Address address) const { return address - begin < size; }
  };

  // What frames_ does not show of a frame.
  struct Link {
    const Routine* routine = nullptr;  // the whole function; null for unknown frames
    Range range;                       // the piece of it that runs
    Address return_address{};          // 0 if it is not known, or the frame was not called
    Address after_setjmp{};
    bool suspends = false;      // it has an entry in suspended_
    bool called_ahead = false;  // so that its next return may be a jump
    bool returned = false;      // a signal handler that is now in its trampoline

    [[nodiscard]] bool returns_to(Address address) const {
      return address == return_address && address != Address{};
    }
  };

  struct Arrival {
    CodePoint point;
    Position position;
    [[nodiscard]] const Routine& routine() const { return *position.routine; }
    // As far as can be told.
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
  bool follow_plain_transfer(const Run*& to, const Run* end);
  [[gnu::always_inline]] inline Arrival locate(const Run& run);
  void arrive(const Run& run);
  bool resume(const Arrival& arrival);
  void recover(const Arrival& arrival);
  void call(const Arrival& arrival, const Transfer& transfer);
  void jump(const Arrival& arrival, const Transfer& transfer);
  bool unwind(const Arrival& arrival);
  void return_to(const Arrival& arrival, Transfer transfer);
  bool return_to_caller(Address address, Exit exit);
  void leave_kernel();
  void lose_track();
  void enter_stub();
  void apply_lost_return();

  void push(const Arrival& arrival, Frame::Kind kind, const Link& how,
            const Frame* replaced = nullptr);
  void push_found(const Arrival& arrival);
  void reveal(const Arrival& arrival, std::size_t index, Exit exit);
  void pop_to(std::size_t size, Exit exit);
  void move_within_top(const Arrival& arrival);
  [[nodiscard]] std::optional<std::size_t> innermost(
      const std::function<bool(std::size_t)>& matches) const;

  StackContext& context_;
  std::vector<Frame> frames_;
  std::vector<Link> links_;            // one for each frame
  std::vector<Suspension> suspended_;  // one for each link that suspends

  Place place_;
  Moment now_;
  bool uncertain_ = false;
  bool kernel_ = false;
  bool renamed_ = false;  // the comm has changed since the last run

  Run last_{};  // no block if it was taken into account, or there is none
  Transfer transfer_;
  std::optional<Suspension> suspension_;
  std::optional<Arrival> stub_;  // that transfer_ is passing through
  CodePoint in_stub_;            // the last instruction of it
  bool lost_ = true;
  Moment lost_at_;
  bool stale_ = false;  // no frame outlasts the present gap
};

}  // namespace ptsb::stacks
