#include "deliver/pauses.hpp"

#include <algorithm>

#include "place/interval.hpp"

namespace ptsb::flow {
namespace {

// The kernel also stops and restarts the trace for its own purposes, which takes less than this.
constexpr std::uint64_t shortest_pause_ns = 20'000;
// How much trace can follow the watermark before its interrupt comes.
constexpr std::uint64_t interrupt_skid = 1024;
// The kernel updates the address filters before it writes the record of a mapping.
constexpr std::uint64_t longest_before_record_ns = 10'000'000;
// PAD and CYC packets can come between the start of the trace and its TSC packet.
constexpr std::uint64_t most_before_tsc = 32;

// Whether the thread maps code while the trace is off, or just after it has started again.
bool maps_code(const ThreadLife& thread, Tick from, Tick until) {
  const Tick end = saturated_sum(until, longest_before_record_ns);
  const Program& program = *thread.process->programs[thread.process->program_at(end)];
  return program.mapped.at(end).timing.tick >= from;
}

// Whether the kernel stopped the trace for the buffer's interrupt or to update an address filter.
// No thread runs meanwhile, however long that takes, as it may on a virtual CPU.
bool is_kernel_housekeeping(const TraceConfig& config, const Schedule& schedule, const Anchor& stop,
                            Tick until) {
  const auto slices = slices_during(schedule, stop.tick, until);
  if (slices.empty() || slices.back().begin > stop.tick || slices.back().user_end < until)
    return false;
  const std::uint64_t skid = stop.offset % config.watermark;
  const std::uint64_t previous = &stop != schedule.anchors.data() ? (&stop)[-1].offset : 0;
  if (skid < interrupt_skid && previous < stop.offset - skid) return true;
  const ThreadLife* thread = slices.back().thread;
  return !config.filters.empty() && thread != nullptr && maps_code(*thread, stop.tick, until);
}

// Whether a thread that came to this CPU after its trace had ended was traced on another one later.
bool is_traced_later(const Schedule& schedule, Tick end) {
  return std::ranges::any_of(slices_during(schedule, end, last_tick), [&](const Slice& slice) {
    if (slice.begin <= end || slice.thread == nullptr || slice.thread->thread.tid == Tid{0} ||
        !slice.thread->traced || slice.position + 1 >= slice.thread->slices.size()) {
      return false;
    }
    const Slice& next = *slice.thread->slices[slice.position + 1];
    const auto& anchors = next.schedule->anchors;
    return !anchors.empty() && anchors.back().tick > next.begin;
  });
}

// Whether a traced thread was on the CPU for longer than the shortest pause in this time.
bool runs_untraced(const Timeline& timeline, const Schedule& schedule, Tick from, Tick until) {
  for (const Slice& slice : slices_during(schedule, from, until)) {
    const Tick begin = std::max(from, slice.user_begin);
    if (saturated_sum(begin, shortest_pause_ns) < std::min(until, slice.user_end) &&
        timeline.expects_trace(slice))
      return true;
  }
  return false;
}

}  // namespace

std::vector<UntracedSpan> untraced_spans_in(const Timeline& timeline, const TraceConfig& config,
                                            const BufferTrace& trace, const Stretch& stretch,
                                            const ScannedPiece& piece) {
  std::vector<UntracedSpan> found;
  const Schedule& schedule = trace.schedule();
  if (!timeline.timed || piece.begin == piece.end) return found;
  const bool knows_slices = schedule.buffer.cpu != no_cpu && !timeline.lacks_switches;
  const auto add = [&](const Anchor& stop, std::uint64_t offset, Tick until) {
    const bool is_cut = stretch.restarts && offset - stretch.begin < most_before_tsc;
    if (is_cut ||
        (knows_slices && runs_untraced(timeline, schedule, stop.tick, until) &&
         (stop.follows_truncation || !is_kernel_housekeeping(config, schedule, stop, until)))) {
      found.push_back(
          {offset, stop.tick, until,
           stop.follows_truncation ? GapCause::trace_truncated : GapCause::trace_paused});
    }
  };

  if (!stretch.aux_begin) {
    // perf disables the event while it copies a snapshot.
    for (const TscPacket& start : piece.scan.tsc_packets) {
      const UntracedSpan copy{start.offset, Tick{raw(start.before)}, Tick{raw(start.time)},
                              GapCause::snapshot_edge};
      if (knows_slices && start.before != Time{} &&
          start.offset - trace.chunk_begin(start.offset) < most_before_tsc &&
          runs_untraced(timeline, schedule, copy.from, copy.until)) {
        found.push_back(copy);
      }
    }
    return found;
  }

  const auto& anchors = schedule.anchors;
  const Anchor* restarted = nullptr;
  for (const TscPacket& start : piece.scan.tsc_packets) {
    const Anchor* stop =
        anchors.data() + (anchors.size() - anchors_after(trace, stretch, start.offset).size());
    while (stop != anchors.data() && !stop[-1].stops) --stop;
    const Tick until{raw(start.time)};
    if (stop != anchors.data() &&
        stretch.aux_offset(start.offset) - stop[-1].offset < most_before_tsc) {
      if (std::exchange(restarted, stop) != stop) add(stop[-1], start.offset, until);
    } else if (config.pauses_itself && start.before != Time{}) {
      found.push_back({start.offset, Tick{raw(start.before)}, until});
    }
  }

  // perf stops the trace at the end of every recording, while threads may run on. That is a loss
  // only if the kernel did it, or if records show that the recording was enabled again.
  if (piece.end == trace.size() && !stretch.after && !anchors.empty() &&
      (anchors.back().follows_truncation || schedule.last_break > anchors.back().tick ||
       (timeline.per_task && is_traced_later(schedule, anchors.back().tick)))) {
    add(anchors.back(), piece.end, last_tick);
  }
  return found;
}

// Once tracing has begun, a traced thread starts the trace of each CPU that it moves to, unless its
// event is disabled at the time. Only complete records of per-task events can show that.
std::vector<std::pair<const Schedule*, UntracedSpan>> late_starts(const Timeline& timeline) {
  std::vector<std::pair<const Schedule*, UntracedSpan>> found;
  if (!timeline.per_task || timeline.lacks_switches || !timeline.lost.empty()) return found;
  Tick first_stop = last_tick, last_stop{};
  for (const auto& [buffer, schedule] : timeline.schedules) {
    const auto stop = std::ranges::find_if(schedule.anchors, &Anchor::stops);
    if (stop == schedule.anchors.end()) continue;
    first_stop = std::min(first_stop, stop->tick);
    last_stop = std::max(last_stop, schedule.anchors.back().tick);
  }
  for (const auto& [buffer, schedule] : timeline.schedules) {
    const Tick start = schedule.anchors.empty()    ? last_stop
                       : schedule.anchors[0].stops ? Tick{0}
                                                   : schedule.anchors[0].tick;
    if (buffer.cpu != no_cpu && runs_untraced(timeline, schedule, first_stop, start)) {
      found.emplace_back(&schedule, UntracedSpan{.from = first_stop, .until = start});
    }
  }
  return found;
}

bool PauseHistory::has_paused(Tick from, Tick until) const {
  const auto& pauses = timeline_.pauses;
  const auto pause = std::partition_point(pauses.begin(), pauses.end(),
                                          [&](const Pause& one) { return one.until <= from; });
  return paused_until_ > from || (pause != pauses.end() && pause->from < until);
}

bool PauseHistory::may_have_paused(const Slice* slice, Tick tick, const DecodedItem& next) const {
  if (has_paused(tick, next.tick)) return true;
  const bool shows_switches =
      !timeline_.lacks_switches && next.slice->schedule->buffer.cpu != no_cpu;
  return timeline_.hides_pauses && (!shows_switches || next.slice != slice);
}

void PauseHistory::blame_pause_for_gap(DecodedItem& decoded) const {
  auto* gap = std::get_if<Gap>(&decoded.item);
  if (gap == nullptr) return;
  Tick loaded{};
  if (decoded.thread != nullptr) {
    const ProcessLife& process = *decoded.thread->process;
    loaded = process.programs[process.program_at(decoded.tick)]->loaded;
  }
  if (has_paused(loaded, decoded.tick)) {
    blame_missing_records(*gap, "the recording was paused before this");
  }
}

}  // namespace ptsb::flow
