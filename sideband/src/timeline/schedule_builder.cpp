#include "timeline/schedule_builder.hpp"

#include <algorithm>
#include <utility>

namespace ptsb::flow {
namespace {

// How long a thread may run on after its switch-out record, if no later record tells. Far more than
// a context switch takes, even on an emulated machine.
constexpr std::uint64_t longest_switch_ns = 1'000'000;

void lower(Tick& bound, Tick tick) { bound = std::min(bound, tick); }

}  // namespace

void ScheduleBuilder::reserve(std::size_t switches, std::size_t others) {
  // Most slices have two switch records. Room that is never used takes no memory.
  schedule_.slices.reserve(switches / 2 + switches / 16 + 1);
  schedule_.anchors.reserve(others);
}

Slice& ScheduleBuilder::open(const ThreadLife* thread, Tick tick) {
  confirm(tick);
  Tick earliest{};
  if (!empty()) {
    Slice& previous = schedule_.slices.back();
    earliest = std::max(previous.earliest, last_seen_);
    lower(previous.user_end, tick);
    lower(previous.latest, tick);
  }
  last_seen_ = tick;
  on_cpu_ = true;
  has_exited_ = awaits_switch_in_ = false;
  return schedule_.slices.emplace_back(Slice{.thread = thread,
                                             .schedule = &schedule_,
                                             .begin = tick,
                                             .earliest = earliest,
                                             .user_begin = tick,
                                             .sequence = ++sequence_});
}

// Adds a first slice with no thread, for trace that is older than any switch record.
void ScheduleBuilder::open_unknown_past() {
  if (empty()) open(nullptr, Tick{0});
}

// A record shows a thread on the CPU whose switch-in was not recorded, as when perf's events were
// disabled for a while. Since the previous record, either it or the last slice's thread may have
// run.
void ScheduleBuilder::open_unrecorded(const ThreadLife* thread, Tick tick) {
  schedule_.last_break = tick;
  const Tick since = std::max(last_record_, schedule_.slices.back().begin);
  Slice& slice = open(thread, tick);
  slice.begin = slice.earliest = slice.user_begin = since;
}

// The last slice's thread is certainly on the CPU at `tick`, so the slice before it has ended.
void ScheduleBuilder::confirm(Tick tick) {
  if (std::exchange(unconfirmed_, false)) {
    Slice& previous = schedule_.slices.end()[-2];
    previous.latest = awaits_switch_in_ ? tick : std::min(previous.latest, tick);
  }
}

bool ScheduleBuilder::is_running(const ThreadLife* thread) const {
  return on_cpu_ && schedule_.slices.back().thread == thread;
}

void ScheduleBuilder::switched_in(const ThreadLife* thread, Tick tick, bool names_previous) {
  lower(schedule_.first_switch, tick);
  if (names_previous) open_unknown_past();
  if (!is_running(thread)) {
    const bool unrecorded = on_cpu_ && !has_exited_ && schedule_.slices.back().thread != nullptr;
    if (unrecorded) schedule_.last_break = tick;
    open(thread, tick);
  } else if (awaits_switch_in_) {
    confirm(tick);
    awaits_switch_in_ = false;
    schedule_.slices.back().user_begin = last_seen_ = tick;
  }
}

void ScheduleBuilder::switched_out(const ThreadLife* thread, Tick tick) {
  lower(schedule_.first_switch, tick);
  open_unknown_past();
  awaits_switch_in_ = false;
  // The switch-out record of a task that has exited has no tid, so `thread` is null.
  if (thread != nullptr && schedule_.slices.back().thread != nullptr && !is_running(thread)) {
    open_unrecorded(thread, tick);
  }
  confirm(tick);
  lower(schedule_.slices.back().user_end, tick);
  last_seen_ = tick;
  on_cpu_ = false;
}

void ScheduleBuilder::switches_to(const ThreadLife* thread, Tick tick) {
  const bool runs_on = schedule_.slices.back().latest == last_tick;
  open(thread, tick);
  if (runs_on) schedule_.slices.end()[-2].latest = saturated_sum(tick, longest_switch_ns);
  unconfirmed_ = runs_on;
  awaits_switch_in_ = true;
}

void ScheduleBuilder::starts_trace(const ThreadLife* thread, Tick tick) {
  // This is the buffer's first trace, so the slice with no thread before it holds none.
  if (!empty() && schedule_.slices.front().thread == nullptr && !written_) {
    Slice& past = schedule_.slices.front();
    past.user_end = past.latest = Tick{0};
  }
  const bool expects_switch_in = !is_running(thread) || awaits_switch_in_;
  if (!is_running(thread)) open(thread, tick);
  confirm(tick);
  awaits_switch_in_ = expects_switch_in;
  last_seen_ = tick;
}

void ScheduleBuilder::stops_trace(const ThreadLife* thread, Tick tick) {
  if (empty() || thread == nullptr) return;
  Slice& last = schedule_.slices.back();
  if (last.thread == thread) {
    awaits_switch_in_ = false;
    confirm(tick);
    last_seen_ = tick;
    if (!on_cpu_) lower(last.stopped, tick);
  } else if (unconfirmed_ && (&last)[-1].thread == thread) {
    // This AUX record is the previous thread's: its trace stops after its switch-out record.
    Slice& previous = (&last)[-1];
    previous.stopped = last.earliest = last.user_begin = last_seen_ = tick;
    previous.latest = saturated_sum(tick, longest_switch_ns);
  } else if (last.thread != nullptr && !has_exited_) {
    open_unrecorded(thread, tick);
  }
}

void ScheduleBuilder::executed(const ThreadLife* thread, Tick tick, Time last_exit) {
  awaits_switch_in_ = false;
  if (is_running(thread)) {
    // A setuid exec reports an exit first.
    schedule_.slices.back().user_end = schedule_.slices.back().latest = last_tick;
    has_exited_ = false;
    return;
  }
  Slice& slice = open(thread, tick);
  slice.not_before = last_exit;
  slice.by_exec = schedule_.slices.size() > 1;
}

void ScheduleBuilder::exited(const ThreadLife* thread, Tick tick, bool ends_trace) {
  if (!is_running(thread)) return;
  Slice& slice = schedule_.slices.back();
  // The kernel stops a task's trace before it writes EXIT, so the AUX record is the real end.
  const bool just_stopped = ends_trace && written_ && written_->stopped == last_record_ &&
                            last_record_ > slice.user_begin;
  slice.user_end = just_stopped ? last_record_ : tick;
  if (just_stopped) slice.latest = last_record_;
  last_seen_ = tick;
  has_exited_ = true;
}

void ScheduleBuilder::records_lost(const ThreadLife* running, Tick tick) {
  open_unknown_past();
  if (!on_cpu_ || schedule_.slices.back().user_end != last_tick) {
    open(running, last_record_);  // the best guess for the lost switch-in
  }
  lower(schedule_.slices.back().doubtful_from, last_record_);
  last_seen_ = tick;
  if (running != nullptr) open(running, tick);
}

void ScheduleBuilder::trace_started(Tick tick) {
  if (started_ == Tick{0}) started_ = tick;
}

void ScheduleBuilder::trace_written(const model::TraceWritten& written, const ThreadLife* thread,
                                    Tick tick) {
  if (written.overwrite) return;  // a snapshot's offsets wrap, so they anchor nothing
  if (written.truncated || written.partial) schedule_.incomplete.push_back(written);
  Written next{written, std::exchange(started_, {}), tick, thread};
  // The kernel disables an event a little after its buffer filled up, and may restart it between.
  next.follows_truncation = written.truncated || (written_ && written_->bytes.truncated);
  if (written_) {
    next.overlaps = written_->bytes.offset + written_->bytes.size > written.offset;
    written_->overlaps = written_->overlaps || next.overlaps;
    add_anchors(*written_);
  }
  written_ = next;
}

void ScheduleBuilder::add_anchors(const Written& written) {
  auto& anchors = schedule_.anchors;
  const std::uint64_t anchored = anchors.empty() ? 0 : anchors.back().offset;
  const std::uint64_t end = written.bytes.offset + written.bytes.size;
  // Of two records that claim the same bytes one is damaged, so neither is trusted.
  if (written.overlaps || anchored > end) return;
  if (written.started != Tick{0} && anchored == written.bytes.offset) {
    anchors.push_back({anchored, written.started});
  }
  anchors.push_back({end, written.stopped, true, written.follows_truncation, written.thread});
}

void ScheduleBuilder::finish(bool has_trace) {
  if (!has_trace) return schedule_.anchors.clear();
  if (written_) add_anchors(*written_);
  // Slices are binary-searched by these bounds, so they must be sorted.
  auto& slices = schedule_.slices;
  for (std::size_t i = slices.size(); i-- > 1;) {
    lower(slices[i - 1].latest, slices[i].latest);
    lower(slices[i - 1].earliest, slices[i].earliest);
  }
}

void ScheduleBuilder::changed_at(std::uint64_t offset, Tick tick) {
  std::vector<Anchor>& anchors = schedule_.anchors;
  if (!anchors.empty() && anchors.back().offset > offset) anchors.pop_back();
  anchors.push_back({offset, Tick{raw(tick) - 1}});
  anchors.push_back({offset, tick});
  // If trace is missing right after `offset`, this makes the gap end after the change.
  anchors.push_back({offset + 1, Tick{raw(tick) + 1}});
  schedule_.change_offsets.push_back(offset);
}

}  // namespace ptsb::flow
