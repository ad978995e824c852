// Follows frames as they come and go, and adds their calls and totals to rows. It is told which row
// stands for each frame, so one set of rules serves every table.
#pragma once

#include <functional>
#include <unordered_map>

#include "profile/meter.hpp"
#include "sideband/thread_map.hpp"

namespace ptsb::profiles {

struct ThreadTally;

// A row, with what the one Tally that uses it needs to know.
struct Row : ProfileRow {
  bool is_open = false;  // a frame of the selected thread is adding to its total
  bool is_focus = false;
  // The thread that has added all of its total since that was `total_before`; see Tally::claim().
  ThreadTally* growing_for = nullptr;
  Cost total_before;
};

struct Call {
  Row* row = nullptr;
  const Function* function = nullptr;
  Reading entered;
  std::size_t depth = 0;
  bool is_uncertain = false;
};

// The outermost frame of a row. Those inside it are recursion.
struct Outermost {
  Row* row;
  std::size_t depth;
  Cost since;
};
// The frames below an unknown one may have returned, so their totals rest until it has left. So do
// those of their callers that are not yet revealed.
struct Resting {
  Cost since;
  std::vector<Outermost> outermost;
  std::optional<Cost> found;
  std::unordered_map<Row*, Cost> grown;
};
struct ThreadTally {
  std::size_t depth = 0;
  std::vector<Call> calls;  // also those that have made a tail call, until that returns
  std::vector<Outermost> outermost;
  std::vector<Resting> resting;
  // While callers may yet be revealed: since when, and what each row has got since then.
  std::optional<Cost> found;
  std::unordered_map<Row*, Cost> grown;
};

class Tally {
 public:
  using Exit = CallObserver::Exit;
  // For each call of a row that `is_focus`, unless it is unsure.
  using OnCall = std::function<void(const Call&, const Reading& now, bool has_ended)>;

  explicit Tally(OnCall on_call = {}) : on_call_(std::move(on_call)) {}

  // Sets the thread that the following calls are about.
  void select(const Thread& thread);
  // `spent` gets the frame's cost as its total, and `called` counts it as a call. Either may be
  // null.
  void enter(const Frame& frame, Row* spent, Row* called, const Reading& now);
  void leave(const Frame& frame, Exit exit, const Reading& now);
  // A return has shown that this row was on the stack ever since the trace found the thread.
  void reveal(Row& row, const Reading& now);
  [[nodiscard]] bool has_open_calls() const { return !thread_->calls.empty(); }
  // For cost that has no frame.
  void add_to_total(Row& row, const Cost& cost) {
    if (!row.is_open) grow(row, cost);
  }

 private:
  void grow(Row& row, const Cost& cost) {
    if (row.growing_for != (thread_->found ? thread_ : nullptr)) [[unlikely]]
      claim(row);
    row.total += cost;
  }
  void claim(Row& row);
  // Returns what each row had grown by.
  std::unordered_map<Row*, Cost> start_afresh(std::optional<Cost> found);
  void rest(const Cost& now);
  void end_rest(const Cost& now);
  void end_call(const Call& call, const Reading& now, bool has_ended);

  OnCall on_call_;
  ThreadMap<ThreadTally> threads_;
  ThreadTally* thread_ = nullptr;
};

}  // namespace ptsb::profiles
