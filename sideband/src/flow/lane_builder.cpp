#include "flow/lane_builder.hpp"

#include <algorithm>

namespace ptsb::flow {
namespace {

void doubt_from(Stint& stint, Tick tick) {
  stint.doubtful_from = std::min(stint.doubtful_from, tick);
  stint.doubt = Doubt::sideband_lost;
}

}  // namespace

void LaneBuilder::open(const ThreadLife* thread, Tick tick) {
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
}

// Trace that is older than any switch record goes to no thread.
void LaneBuilder::open_unknown_past() {
  if (empty()) open(nullptr, Tick{0});
}

Stint* LaneBuilder::running(const ThreadLife* thread) {
  if (empty()) return nullptr;
  Stint& last = lane_.stints.back();
  return last.thread == thread && last.out == last_tick ? &last : nullptr;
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
  // Unless tracing was seen to stop, the thread before may have run up to now.
  if (lane_.stints.size() > 1 && stint[-1].end == stint->begin) stint[-1].end = tick;
}

void LaneBuilder::switched_out(const ThreadLife* thread, Tick tick) {
  open_unknown_past();
  Stint& last = lane_.stints.back();
  // A task that has exited is no longer named.
  if (thread != nullptr && last.thread != nullptr && running(thread) == nullptr) {
    if (last.out == last_tick) doubt_from(last, last_record_);
    open(thread, std::min(last.out, tick));
    doubt_from(lane_.stints.back(), Tick{0});
  }
  Stint& leaving = lane_.stints.back();
  leaving.user_end = std::min(leaving.user_end, tick);
  leaving.out = std::min(leaving.out, tick);
  awaits_switch_in_ = false;
}

void LaneBuilder::switches_to(const ThreadLife* thread, Tick tick) {
  open(thread, tick);
  awaits_switch_in_ = true;
}

void LaneBuilder::executed(const ThreadLife* thread, Tick tick) {
  awaits_switch_in_ = false;
  if (Stint* stint = running(thread)) {
    stint->user_end = last_tick;  // a setuid exec reports an exit first
  } else {
    open(thread, tick);  // a thread has taken its leader's tid
  }
}

void LaneBuilder::exited(const ThreadLife* thread, Tick tick) {
  if (Stint* stint = running(thread)) stint->user_end = tick;
}

void LaneBuilder::trace_stopped(const ThreadLife* thread, Tick tick, bool has_switches) {
  if (!has_switches) {
    const Tick since = lane_.anchors.empty() ? Tick{0} : lane_.anchors.back().tick;
    if (running(thread) == nullptr) {
      open(thread, empty() ? since : std::max(since, lane_.stints.back().begin));
    }
    Stint& stint = lane_.stints.back();
    stint.user_end = std::min(stint.user_end, tick);
    stint.out = stint.end = tick;
    return;
  }
  // A switch record that names the next thread comes before this one.
  auto& stints = lane_.stints;
  for (std::size_t back = 1; back <= std::min<std::size_t>(2, stints.size()); ++back) {
    Stint& stint = stints[stints.size() - back];
    if (stint.thread != thread) continue;
    if (stint.user_end == last_tick || (back == 2 && !awaits_switch_in_)) return;
    stint.out = stint.end = tick;
    if (back == 2) stints.back().user_begin = std::max(stints.back().user_begin, tick);
    return;
  }
}

void LaneBuilder::trace_written(const model::TraceWritten& written, Tick tick) {
  if (written.overwrite) return;  // a snapshot's offsets count in the ring, not in the trace
  if (written.truncated || written.partial) lane_.flawed.push_back(written);
  const std::uint64_t end = written.offset + written.size;
  if (lane_.anchors.empty() || lane_.anchors.back().offset <= end) {
    lane_.anchors.push_back({end, tick});
  }
}

void LaneBuilder::records_lost(const ThreadLife* running_now, Tick tick) {
  if (lane_.ring.cpu == no_cpu) return;
  open_unknown_past();
  Stint& last = lane_.stints.back();
  if (last.out != last_tick || last.user_end != last_tick) {
    open(running_now, last_record_);  // the likeliest, of the threads whose switch-in was lost
  }
  doubt_from(lane_.stints.back(), last_record_);
  if (running_now != nullptr) open(running_now, tick);
}

}  // namespace ptsb::flow
