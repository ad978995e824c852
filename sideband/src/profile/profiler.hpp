// Makes a Profile from the items of a flow.
#pragma once

#include "profile/slow_calls.hpp"

namespace ptsb::profiles {

class Profiler {
 public:
  // The first two must outlive this.
  Profiler(const Symbols& symbols, const ProfileOptions& options, const TraceClock& clock);

  void add(const Item& item);
  // `calls` is told which calls to fill in. They stay where they are if the result is moved.
  Profile finish(CallProfiler& calls);

 private:
  friend MeteredStacks<Profiler>;
  using Exit = CallObserver::Exit;

  struct ThreadState {
    Thread thread;
    std::vector<Row*> frames;
    Row* jumped = nullptr;   // the last frame that made a tail call
    Row* running = nullptr;  // gets the thread's self cost
    Cost charged;
  };
  struct Focus {
    RowCopies callers, callees;
    CallChooser calls;
  };

  void select(const Thread& thread);
  void begin(const Batch& batch);
  void end(const Batch&) { reach({.instructions = UINT64_MAX}); }
  void reach(Moment moment) {
    if (!runs_.empty()) charge_lines_up_to(moment.instructions);
  }
  void enter(std::span<const Frame> stack, const Reading& now);
  void leave(const Frame& frame, Exit exit, const Reading& now);

  void charge(const Cost& now);
  void charge_lines_up_to(std::uint64_t instructions);
  void enter_from_line(std::span<const Frame> stack, const Reading& now);
  void enter_near_focus(const Frame& frame, Row* row, const Reading& now);
  void add_call_of_focus(const Call& call, const Reading& now, bool has_ended);

  const ProfileOptions& options_;
  TraceClock clock_;
  bool is_by_source_, has_focus_;
  Rows rows_;
  Tally tally_, callers_, callees_;
  std::map<const Row*, Focus> focus_;
  ThreadMap<ThreadState> threads_;
  ThreadState* thread_ = nullptr;
  std::span<const Run> runs_;  // of the present batch, that no line has been charged for yet
  MeteredStacks<Profiler> stacks_;
};

}  // namespace ptsb::profiles
