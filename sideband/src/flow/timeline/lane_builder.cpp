#include "flow/timeline/lane_builder.hpp"

#include <algorithm>

namespace ptsb::flow {
namespace {

void doubt_from(Stint& stint, Tick tick) {
  stint.doubtful_from = std::min(stint.doubtful_from, tick);
  stint.doubt = Doubt::sideband_lost;
}

}  // namespace

void LaneBuilder::open(const ThreadLife* thread, Tick tick) {
  bound_overlap(tick);
  if (!empty()) {
    Stint& previous = lane_.stints.back();
    previous.user_end = std::min(previous.user_end, tick);
    previous.out = std::min(previous.out, tick);
    previous.end = std::min(previous.end, tick);
  }
  lane_.stints.push_back({.thread = thread,
                          .lane = &lane_,
                          .begin = tick,
                          .user_begin = tick,
                          .sequence = ++sequence_});
  awaits_switch_in_ = false;
  on_cpu_ = true;
}

// Trace that is older than any switch record goes to no thread.
void LaneBuilder::open_unknown_past() {
  if (empty()) open(nullptr, Tick{0});
}

Stint* LaneBuilder::running(const ThreadLife* thread) {
  if (empty()) return nullptr;
  Stint& last = lane_.stints.back();
  return last.thread == thread && on_cpu_ ? &last : nullptr;
}

void LaneBuilder::owned_by(const ThreadLife* thread, Tick tick) {
  if (running(thread) == nullptr) open(thread, empty() ? Tick{0} : tick);
}

void LaneBuilder::trace_started(const ThreadLife* thread, Tick tick) {
  if (empty()) lane_.starts_with_trace = true;
  // Nothing was traced before this, so an unknown past holds no trace.
  if (!empty() && lane_.stints.front().thread == nullptr && lane_.anchors.empty()) {
    Stint& past = lane_.stints.front();
    past.user_end = past.out = past.end = Tick{0};
  }
  if (running(thread) != nullptr) return;
  open(thread, tick);
  awaits_switch_in_ = true;
}

void LaneBuilder::switched_in(const ThreadLife* thread, Tick tick, bool names_previous) {
  if (names_previous) open_unknown_past();
  Stint* stint = running(thread);
  if (stint == nullptr) return open(thread, tick);
  if (!std::exchange(awaits_switch_in_, false)) return;
  stint->user_begin = tick;
  if (std::exchange(overlaps_, false)) stint[-1].end = tick;
}

void LaneBuilder::switched_out(const ThreadLife* thread, Tick tick) {
  open_unknown_past();
  Stint& last = lane_.stints.back();
  // A task that has exited is no longer named.
  if (thread != nullptr && last.thread != nullptr && running(thread) == nullptr) {
    if (on_cpu_) doubt_from(last, last_record_);
    open(thread, std::min(last.out, tick));
    doubt_from(lane_.stints.back(), Tick{0});
  }
  Stint& leaving = lane_.stints.back();
  leaving.user_end = std::min(leaving.user_end, tick);
  leaving.out = std::min(leaving.out, tick);
  bound_overlap(tick);
  awaits_switch_in_ = on_cpu_ = false;
}

// The thread before runs on in the kernel until the switch-in, or for a while if there is none.
void LaneBuilder::bound_overlap(Tick tick) {
  if (!std::exchange(overlaps_, false)) return;
  Stint& previous = lane_.stints.end()[-2];
  previous.end = std::min(previous.end, tick);
}

void LaneBuilder::switches_to(const ThreadLife* thread, Tick tick) {
  constexpr std::uint64_t longest_switch_ns = 20'000;
  const bool still_traced = lane_.stints.back().end == last_tick;
  open(thread, tick);
  if (still_traced)
    lane_.stints.end()[-2].end = Tick{raw(tick) + std::min(longest_switch_ns, ~raw(tick))};
  overlaps_ = still_traced;
  awaits_switch_in_ = true;
}

void LaneBuilder::executed(const ThreadLife* thread, Tick tick, Time last_exit) {
  awaits_switch_in_ = false;
  if (Stint* stint = running(thread)) {
    stint->user_end = stint->out = stint->end = last_tick;  // a setuid exec reports an exit first
  } else {
    open(thread, tick);
    lane_.stints.back().not_before = last_exit;
    lane_.stints.back().by_exec = lane_.stints.size() > 1;
    if (lane_.stints.back().by_exec) lane_.takeovers.push_back(tick);
  }
}

void LaneBuilder::exited(const ThreadLife* thread, Tick tick, bool ends_trace) {
  Stint* stint = running(thread);
  if (stint == nullptr) return;
  // The kernel takes a task's events away before it reports the exit.
  const bool just_stopped = !lane_.anchors.empty() && lane_.anchors.back().tick == last_record_ &&
                            last_record_ > stint->user_begin;
  stint->user_end = ends_trace && just_stopped ? last_record_ : tick;
  if (ends_trace && just_stopped) stint->out = stint->end = last_record_;
}

void LaneBuilder::found_running(const ThreadLife* thread) {
  // No trace ends without a record, so an open turn is that of whichever thread is found.
  if (running(thread) != nullptr || (thread == nullptr && on_cpu_)) return;
  Tick since = lane_.anchors.empty() ? Tick{0} : lane_.anchors.back().tick;
  if (!empty()) since = std::max(since, lane_.stints.back().begin);
  open(thread, thread != nullptr ? std::max({since, thread->born, thread->last_stop}) : since);
}

void LaneBuilder::turn_ended(const ThreadLife* thread, Tick tick) {
  found_running(thread);
  Stint& stint = lane_.stints.back();
  stint.user_end = std::min(stint.user_end, tick);
  stint.out = stint.end = tick;
  on_cpu_ = false;
}

void LaneBuilder::trace_stopped(const ThreadLife* thread, Tick tick) {
  // A switch record that names the next thread comes before this one.
  auto& stints = lane_.stints;
  for (std::size_t back = 1; back <= std::min<std::size_t>(2, stints.size()); ++back) {
    Stint& stint = stints[stints.size() - back];
    if (stint.thread != thread) continue;
    if (stint.user_end == last_tick || (back == 2 && !awaits_switch_in_)) return;
    stint.out = stint.end = tick;
    if (back == 2) {
      stints.back().user_begin = std::max(stints.back().user_begin, tick);
      overlaps_ = false;
    }
    return;
  }
}

void LaneBuilder::trace_written(const model::TraceWritten& written, Tick tick) {
  if (written.overwrite) return;  // a snapshot's offsets count in the ring, not in the trace
  if (written.truncated || written.partial) lane_.flawed.push_back(written);
  lane_.anchors.push_back({written.offset + written.size, tick});
  anchor_starts_.push_back(written.offset);
}

void LaneBuilder::finish() {
  // Of two records that claim the same bytes one is damaged, so neither is trusted.
  const std::vector<Anchor> all = std::exchange(lane_.anchors, {});
  const auto follows = [&](std::size_t i) {
    return i == 0 || i == all.size() || all[i - 1].offset <= anchor_starts_[i];
  };
  for (std::size_t i = 0; i < all.size(); ++i) {
    const bool in_order = lane_.anchors.empty() || lane_.anchors.back().offset <= all[i].offset;
    if (in_order && follows(i) && follows(i + 1)) lane_.anchors.push_back(all[i]);
  }
}

void LaneBuilder::records_lost(const ThreadLife* running_now, Tick tick) {
  if (lane_.ring.cpu == no_cpu) return;
  open_unknown_past();
  Stint& last = lane_.stints.back();
  if (!on_cpu_ || last.user_end != last_tick) {
    open(running_now, last_record_);  // the likeliest, of the threads whose switch-in was lost
  }
  doubt_from(lane_.stints.back(), last_record_);
  if (running_now != nullptr) open(running_now, tick);
}

}  // namespace ptsb::flow
