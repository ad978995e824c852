#include "deliver/thread_gaps.hpp"

#include <algorithm>

namespace ptsb::flow {
namespace {

bool loses_trace(GapCause cause) {
  using enum GapCause;
  return cause == overflow || cause == trace_truncated || cause == trace_partial ||
         cause == trace_missing || cause == trace_damaged || cause == trace_cut ||
         cause == snapshot_edge || cause == over_limit || cause == trace_paused;
}

}  // namespace

Holes::Holes(const Timeline& timeline, const TraceConfig& config,
             std::span<const BufferTrace> traces, bool cut, const Selection& selection,
             PauseHistory& pauses)
    : timeline_(timeline),
      config_(config),
      traces_(traces),
      cut_(cut),
      selection_(selection),
      pauses_(pauses),
      threads_(timeline.threads.size() + 1),
      running_(traces.size()) {
  std::map<const Schedule*, std::optional<GapCause>> before;
  if (cut || config.snapshot) {
    for (const auto& [buffer, schedule] : timeline.schedules) {
      before[&schedule] = config.snapshot ? GapCause::snapshot_edge : GapCause::trace_cut;
    }
  }
  for (const BufferTrace& trace : traces) {
    if (!trace.stretches().empty()) before[&trace.schedule()] = trace.stretches().front().before;
  }
  for (const auto& [schedule, cause] : before) {
    if (cause && selection.wants(schedule->buffer.cpu)) {
      holes_[schedule].push_back({.cause = *cause, .schedule = schedule});
    }
  }
  if (cut) return;
  for (const auto& [schedule, span] : late_starts(timeline)) {
    if (selection.wants(schedule->buffer.cpu) && !holes_.contains(schedule)) {
      holes_[schedule].push_back({span.from, span.until, span.cause, schedule});
    }
  }
}

Gap Holes::Hole::gap_at(const Place& place) const {
  const Cpu cpu = schedule->buffer.cpu;
  return {.place = place,
          .cause = cause,
          .detail = cpu == no_cpu ? "" : "on CPU " + std::to_string(raw(cpu))};
}

std::size_t Holes::follow(const Entry& entry, bool opens) {
  const Place& place = place_of(entry.item);
  const Schedule* schedule = &traces_[place.buffer].schedule();
  const auto found = opens ? holes_.try_emplace(schedule).first : holes_.find(schedule);
  if (found == holes_.end()) return 0;
  std::vector<Hole>& holes = found->second;
  if (!holes.empty() && holes.back().to == last_tick) {
    if (opens) return holes.size();
    holes.back().to = std::max(holes.back().from, entry.tick);
  } else if (opens) {
    holes.push_back({entry.tick, last_tick, std::get<Gap>(entry.item).cause, schedule, place.buffer,
                     place.offset});
  } else {
    return holes.size();
  }
  if (holes.back().cause == GapCause::trace_paused) {
    pauses_.note_pause(holes.back().to != last_tick ? holes.back().to : holes.back().from);
  }
  return holes.size();
}

std::optional<Holes::Hit> Holes::first_hit(const ThreadLife& thread, const Seen& last,
                                           std::size_t end) const {
  for (std::size_t i = last.slice != nullptr ? last.slice->position : 0; i < end; ++i) {
    const Slice* slice = thread.slices[i];
    const auto of_schedule = holes_.find(slice->schedule);
    if (of_schedule == holes_.end() || (slice != last.slice && !timeline_.expects_trace(*slice)))
      continue;
    const auto holes =
        std::span(of_schedule->second).subspan(slice == last.slice ? last.holes_behind : 0);
    const auto hole = std::partition_point(
        holes.begin(), holes.end(), [&](const Hole& h) { return h.to <= slice->user_begin; });
    // perf enables one CPU after another, so a thread that it found running can start late.
    const bool starts_late = hole == holes.begin() && last.slice == nullptr &&
                             thread.born == Tick{0} && hole != holes.end() &&
                             hole->cause == GapCause::trace_paused && hole->offset == 0;
    if (hole != holes.end() && hole->from < slice->user_end && !starts_late)
      return Hit{slice->user_begin, &*hole};
  }
  return {};
}

std::optional<Holes::Hit> Holes::hit_since(const ThreadLife& thread, const Seen& last,
                                           std::size_t end, Tick until) const {
  if (!timeline_.lacks_switches) return first_hit(thread, last, end);
  const Tick since = std::max(last.tick, thread.born);
  const Hole* hole = hole_between(since, until);
  return hole != nullptr ? std::optional(Hit{since, hole}) : std::nullopt;
}

const Holes::Hole* Holes::hole_between(Tick from, Tick until) const {
  const Hole* latest = nullptr;
  for (const auto& [schedule, holes] : holes_) {
    const auto later = std::partition_point(holes.begin(), holes.end(),
                                            [&](const Hole& hole) { return hole.from <= until; });
    if (later == holes.begin() || later[-1].to < from) continue;
    if (latest == nullptr || schedule->buffer < latest->schedule->buffer) latest = &later[-1];
  }
  return latest;
}

// A thread that does not resume where it stopped has usually taken a signal. But some of its flow
// may be missing, or come later, if records cannot tell where it ran.
std::optional<Gap> Holes::explain_jump(const Entry& entry, const Seen& last) {
  const auto* batch = std::get_if<Batch>(&entry.item);
  if (batch == nullptr || batch->kernel || entry.program != last.program ||
      !last.departure.address || last.departure.resumes_at(entry.begin) ||
      !config_.filters.empty()) {
    return {};
  }
  if (pauses_.may_have_paused(last.user_slice, last.user_tick, entry)) {
    pauses_.note_pause(last.user_tick);
    return Gap{
        .place = batch->place, .cause = GapCause::trace_paused, .detail = "or it took a signal"};
  }
  if (!timeline_.lacks_switches || batch->doubt != Doubt::none) return {};
  if (const Hole* hole = hole_between(last.user_tick, entry.tick))
    return hole->gap_at(batch->place);
  if (last.user_slice == entry.slice) return {};
  return Gap{.place = batch->place, .cause = GapCause::order_unknown};
}

// `goes_on`: the entry before it in its buffer was of the same slice, with no hole since.
std::optional<Gap> Holes::gap_before(const Entry& entry, const Seen& last, bool goes_on) {
  const Place& place = place_of(entry.item);
  if (!goes_on && !holes_.empty()) {
    const std::size_t end = entry.slice->position + 1;
    if (const auto hit = hit_since(*entry.thread, last, end, entry.tick))
      return hit->hole->gap_at(place);
  }
  // A cut takes the records of the other CPUs too, so nothing says whether the thread ran there.
  const auto* batch = std::get_if<Batch>(&entry.item);
  const Tick since = std::max(last.tick, entry.thread->born);
  if (cut_ && last.slice != entry.slice && batch != nullptr && batch->doubt == Doubt::none &&
      timeline_.losses.touch(since, entry.tick)) {
    return Gap{.place = place, .cause = GapCause::trace_cut};
  }
  return explain_jump(entry, last);
}

void Holes::add_gaps_before(const Entry& entry, std::vector<Item>& gaps) {
  const auto* gap = std::get_if<Gap>(&entry.item);
  const auto* event = std::get_if<Event>(&entry.item);
  const auto* batch = std::get_if<Batch>(&entry.item);
  if (event != nullptr && event->kind != Event::Kind::enabled) return;
  const bool opens = gap != nullptr && loses_trace(gap->cause);
  const std::size_t holes = opens || !holes_.empty() ? follow(entry, opens) : 0;
  // The gap goes before the thread's next flow, and not before an event that leads to none.
  if (entry.thread == nullptr || event != nullptr) return;

  const Place& place = place_of(entry.item);
  Seen& seen = threads_[place.thread.serial];
  if (seen.slice == nullptr) end_namesakes(*entry.thread, gaps);
  const bool goes_on = std::exchange(running_[place.buffer], entry.thread) == entry.thread &&
                       seen.slice == entry.slice && seen.holes_behind == holes;
  auto missing = opens || seen.ends_in_gap ? std::nullopt : gap_before(entry, seen, goes_on);
  if (gap != nullptr || missing) seen.departure = {};
  if (missing && entry.wanted) gaps.emplace_back(std::move(*missing));

  seen.slice = entry.slice;
  seen.holes_behind = holes;
  seen.ends_in_gap = gap != nullptr && gap->cause != GapCause::uncounted_cycle;
  if (batch != nullptr && !batch->kernel) {
    seen.user_slice = entry.slice;
    seen.program = entry.program;
    seen.departure = batch->doubt == Doubt::none ? entry.departure : Departure{};
    seen.user_tick = entry.tick;
  }
  seen.tick = entry.tick;
}

void Holes::end_thread(const ThreadLife& thread, std::vector<Item>& gaps) {
  Seen& last = threads_[thread.thread.serial];
  if (std::exchange(last.ended, true) || last.ends_in_gap || holes_.empty()) return;
  const auto hit = hit_since(thread, last, thread.slices.size(), thread.exited);
  if (!hit) return;
  const Hole* hole = hit->hole;
  // Of the threads with no flow at all, leave out those that were not meant to have any.
  if (last.slice == nullptr &&
      (hole->cause == GapCause::snapshot_edge || thread.thread.tid == Tid{0} || !thread.traced)) {
    return;
  }
  const Tick tick = std::max(hole->from, hit->since);
  const Place place{thread.at(tick), hole->schedule->buffer.cpu, timeline_.time_of(tick),
                    hole->buffer, hole->offset};
  if (selection_.wants(place, true)) gaps.emplace_back(hole->gap_at(place));
}

// The threads that had its tid before have ended.
void Holes::end_namesakes(const ThreadLife& thread, std::vector<Item>& gaps) {
  for (const ThreadLife* later = &thread; later->names[0].first != Tick{0};) {
    const ThreadLife* earlier =
        timeline_.thread_at(thread.thread.tid, Tick{raw(later->names[0].first) - 1});
    if (earlier == later || earlier->exited == last_tick || threads_[earlier->thread.serial].ended)
      return;
    end_thread(*earlier, gaps);
    later = earlier;
  }
}

void Holes::add_last_gaps(std::vector<Item>& gaps) {
  for (const ThreadLife& thread : timeline_.threads) end_thread(thread, gaps);
}

}  // namespace ptsb::flow
