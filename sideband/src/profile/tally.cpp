#include "profile/tally.hpp"

#include <utility>

namespace ptsb::profiles {
namespace {

// An interpreter can make tail calls for ever. Past this many in a row, they get no duration.
constexpr std::size_t most_tail_calls = 32;

bool is_call(Frame::Kind kind) {
  using enum Frame::Kind;
  return kind != found && kind != revealed && kind != unknown && kind != resumed &&
         kind != inherited;
}

}  // namespace

void Tally::select(const Thread& thread) {
  ThreadTally* const next = &threads_.of(thread);
  if (next == thread_) return;
  if (thread_ != nullptr) {
    for (const Outermost& frame : thread_->outermost) frame.row->is_open = false;
  }
  thread_ = next;
  for (const Outermost& frame : thread_->outermost) frame.row->is_open = true;
}

void Tally::enter(const Frame& frame, Row* spent, Row* called, const Reading& now) {
  ThreadTally& thread = *thread_;
  const std::size_t depth = ++thread.depth;
  if (frame.kind == Frame::Kind::unknown) [[unlikely]] {
    rest(now.cost);
  } else if (frame.kind == Frame::Kind::found) [[unlikely]] {
    start_afresh(now.cost);
  } else if (depth == 1 && frame.kind != Frame::Kind::revealed &&
             frame.kind != Frame::Kind::tail_call && frame.kind != Frame::Kind::lazy_binding)
      [[unlikely]] {
    start_afresh({});
  }
  if (spent != nullptr && !std::exchange(spent->is_open, true))
    thread.outermost.push_back({spent, depth, now.cost});
  if (called != nullptr && is_call(frame.kind))
    thread.calls.push_back({called, frame.function, now, depth, frame.uncertain});
}

void Tally::leave(const Frame& frame, Exit exit, const Reading& now) {
  ThreadTally& thread = *thread_;
  const std::size_t depth = thread.depth--;
  if (!thread.outermost.empty() && thread.outermost.back().depth == depth) {
    const Outermost& last = thread.outermost.back();
    grow(*last.row, now.cost - last.since);
    last.row->is_open = false;
    thread.outermost.pop_back();
  }
  if (frame.kind == Frame::Kind::unknown) [[unlikely]]
    end_rest(now.cost);

  std::vector<Call>& calls = thread.calls;
  const bool is_binding = frame.kind == Frame::Kind::lazy_binding && exit == Exit::returned;
  if (exit == Exit::tail_call &&
      (calls.size() <= most_tail_calls || calls.end()[-1 - int{most_tail_calls}].depth != depth))
    return;
  const bool has_ended = exit == Exit::returned || exit == Exit::unwound;
  while (!calls.empty() && calls.back().depth == depth) {
    if (is_binding && calls.back().function != frame.function) break;
    end_call(calls.back(), now, has_ended);
    calls.pop_back();
    if (exit == Exit::tail_call) break;
  }
}

void Tally::end_call(const Call& call, const Reading& now, bool has_ended) {
  Row& row = *call.row;
  if (call.is_uncertain || now.gaps != call.entered.gaps ||
      now.cost.uncertain != call.entered.cost.uncertain) {
    ++row.unsure_calls;
    return;
  }
  ++row.calls;
  if (has_ended) row.durations.add(now.cost.duration() - call.entered.cost.duration());
  if (row.is_focus && on_call_) on_call_(call, now, has_ended);
}

void Tally::reveal(Row& row, const Reading& now) {
  if (!thread_->found || row.is_open) return;
  claim(row);
  grow(row, now.cost - *thread_->found - thread_->grown[&row]);
}

// Keeping each thread's share of every total would take a lookup for each call. So a row notes whom
// it grows for, and settles up when that changes.
void Tally::claim(Row& row) {
  if (row.growing_for != nullptr) row.growing_for->grown[&row] += row.total - row.total_before;
  row.growing_for = thread_->found ? thread_ : nullptr;
  row.total_before = row.total;
  if (thread_->found) thread_->grown.try_emplace(&row);
}

std::unordered_map<Row*, Cost> Tally::start_afresh(std::optional<Cost> found) {
  for (auto& [row, grown] : thread_->grown) {
    if (row->growing_for != thread_) continue;
    grown += row->total - row->total_before;
    row->growing_for = nullptr;
  }
  thread_->found = found;
  return std::exchange(thread_->grown, {});
}

void Tally::rest(const Cost& now) {
  Resting resting{now, std::exchange(thread_->outermost, {}), thread_->found, {}};
  for (const Outermost& below : resting.outermost) {
    grow(*below.row, now - below.since);
    below.row->is_open = false;
  }
  resting.grown = start_afresh({});
  thread_->resting.push_back(std::move(resting));
}

void Tally::end_rest(const Cost& now) {
  Resting& resting = thread_->resting.back();
  if (resting.found) *resting.found += now - resting.since;
  start_afresh(resting.found);
  thread_->grown = std::move(resting.grown);
  thread_->outermost = std::move(resting.outermost);
  thread_->resting.pop_back();
  for (Outermost& below : thread_->outermost) {
    below.row->is_open = true;
    below.since = now;
  }
}

}  // namespace ptsb::profiles
