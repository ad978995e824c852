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

ThreadGaps::ThreadGaps(const Timeline& timeline, const TraceConfig& config,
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
      losses_[schedule].push_back({.cause = *cause, .schedule = schedule});
    }
  }
  if (cut) return;
  for (const auto& [schedule, span] : late_starts(timeline)) {
    if (selection.wants(schedule->buffer.cpu) && !losses_.contains(schedule)) {
      losses_[schedule].push_back({span.from, span.until, span.cause, schedule});
    }
  }
}

Gap ThreadGaps::Loss::gap_at(const Place& place) const {
  const Cpu cpu = schedule->buffer.cpu;
  return {.place = place,
          .cause = cause,
          .detail = cpu == no_cpu ? "" : "on CPU " + std::to_string(raw(cpu))};
}

std::size_t ThreadGaps::track_loss(const DecodedItem& decoded, bool begins_loss) {
  const Place& place = place_of(decoded.item);
  const Schedule* schedule = &traces_[place.buffer].schedule();
  const auto found = begins_loss ? losses_.try_emplace(schedule).first : losses_.find(schedule);
  if (found == losses_.end()) return 0;
  std::vector<Loss>& losses = found->second;
  if (!losses.empty() && losses.back().to == last_tick) {
    if (begins_loss) return losses.size();
    losses.back().to = std::max(losses.back().from, decoded.tick);
  } else if (begins_loss) {
    losses.push_back({decoded.tick, last_tick, std::get<Gap>(decoded.item).cause, schedule,
                      place.buffer, place.offset});
  } else {
    return losses.size();
  }
  if (losses.back().cause == GapCause::trace_paused) {
    pauses_.note_pause(losses.back().to != last_tick ? losses.back().to : losses.back().from);
  }
  return losses.size();
}

std::optional<ThreadGaps::Overlap> ThreadGaps::first_overlap(const ThreadLife& thread,
                                                             const LastSeen& last,
                                                             std::size_t end) const {
  for (std::size_t i = last.slice != nullptr ? last.slice->position : 0; i < end; ++i) {
    const Slice* slice = thread.slices[i];
    const auto of_schedule = losses_.find(slice->schedule);
    if (of_schedule == losses_.end() || (slice != last.slice && !timeline_.expects_trace(*slice)))
      continue;
    const auto losses =
        std::span(of_schedule->second).subspan(slice == last.slice ? last.losses_passed : 0);
    const auto loss = std::partition_point(
        losses.begin(), losses.end(), [&](const Loss& one) { return one.to <= slice->user_begin; });
    // perf enables one CPU after another, so a thread that it found running can start late.
    const bool starts_late = loss == losses.begin() && last.slice == nullptr &&
                             thread.born == Tick{0} && loss != losses.end() &&
                             loss->cause == GapCause::trace_paused && loss->offset == 0;
    if (loss != losses.end() && loss->from < slice->user_end && !starts_late)
      return Overlap{slice->user_begin, &*loss};
  }
  return {};
}

std::optional<ThreadGaps::Overlap> ThreadGaps::overlap_since(const ThreadLife& thread,
                                                             const LastSeen& last, std::size_t end,
                                                             Tick until) const {
  if (!timeline_.lacks_switches) return first_overlap(thread, last, end);
  const Tick since = std::max(last.tick, thread.born);
  const Loss* loss = loss_between(since, until);
  return loss != nullptr ? std::optional(Overlap{since, loss}) : std::nullopt;
}

const ThreadGaps::Loss* ThreadGaps::loss_between(Tick from, Tick until) const {
  const Loss* latest = nullptr;
  for (const auto& [schedule, losses] : losses_) {
    const auto later = std::partition_point(losses.begin(), losses.end(),
                                            [&](const Loss& loss) { return loss.from <= until; });
    if (later == losses.begin() || later[-1].to < from) continue;
    if (latest == nullptr || schedule->buffer < latest->schedule->buffer) latest = &later[-1];
  }
  return latest;
}

// A thread that does not resume where it stopped has usually taken a signal. But some of its flow
// may be missing, or come later, if records cannot tell where it ran.
std::optional<Gap> ThreadGaps::gap_for_unexplained_jump(const DecodedItem& decoded,
                                                        const LastSeen& last) {
  const auto* batch = std::get_if<Batch>(&decoded.item);
  if (batch == nullptr || batch->kernel || decoded.program != last.program ||
      !last.resume.address || last.resume.resumes_at(decoded.begin) || !config_.filters.empty()) {
    return {};
  }
  // The trace in between may not have been decoded.
  if (selection_.times().has_hole_between(last.user_time, batch->place.time)) return {};
  if (pauses_.may_have_paused(last.user_slice, last.user_tick, decoded)) {
    pauses_.note_pause(last.user_tick);
    return Gap{
        .place = batch->place, .cause = GapCause::trace_paused, .detail = "or it took a signal"};
  }
  if (!timeline_.lacks_switches || batch->doubt != Doubt::none) return {};
  if (const Loss* loss = loss_between(last.user_tick, decoded.tick))
    return loss->gap_at(batch->place);
  if (last.user_slice == decoded.slice) return {};
  return Gap{.place = batch->place, .cause = GapCause::order_unknown};
}

// `goes_on`: the item before it in its buffer was of the same slice, with no loss since.
std::optional<Gap> ThreadGaps::gap_before(const DecodedItem& decoded, const LastSeen& last,
                                          bool goes_on) {
  const Place& place = place_of(decoded.item);
  if (!goes_on && !losses_.empty()) {
    const std::size_t end = decoded.slice->position + 1;
    if (const auto overlap = overlap_since(*decoded.thread, last, end, decoded.tick))
      return overlap->loss->gap_at(place);
  }
  // A recording that is cut short also lacks the last records of the other CPUs, so nothing says
  // whether the thread ran there.
  const auto* batch = std::get_if<Batch>(&decoded.item);
  const Tick since = std::max(last.tick, decoded.thread->born);
  if (cut_ && last.slice != decoded.slice && batch != nullptr && batch->doubt == Doubt::none &&
      timeline_.losses.overlaps(since, decoded.tick)) {
    return Gap{.place = place, .cause = GapCause::trace_cut};
  }
  return gap_for_unexplained_jump(decoded, last);
}

void ThreadGaps::add_gaps_before(const DecodedItem& decoded, std::vector<Item>& gaps) {
  const auto* gap = std::get_if<Gap>(&decoded.item);
  const auto* event = std::get_if<Event>(&decoded.item);
  const auto* batch = std::get_if<Batch>(&decoded.item);
  if (event != nullptr && event->kind != Event::Kind::enabled) return;
  const bool begins_loss = gap != nullptr && loses_trace(gap->cause);
  const std::size_t losses = begins_loss || !losses_.empty() ? track_loss(decoded, begins_loss) : 0;
  // The gap goes before the thread's next flow, and not before an event that leads to none.
  if (decoded.thread == nullptr || event != nullptr) return;

  const Place& place = place_of(decoded.item);
  LastSeen& seen = threads_[place.thread.serial];
  if (seen.slice == nullptr) end_threads_with_same_tid(*decoded.thread, gaps);
  const bool goes_on = std::exchange(running_[place.buffer], decoded.thread) == decoded.thread &&
                       seen.slice == decoded.slice && seen.losses_passed == losses;
  auto missing =
      begins_loss || seen.ends_in_gap ? std::nullopt : gap_before(decoded, seen, goes_on);
  if (gap != nullptr || missing) seen.resume = {};
  if (missing && decoded.wanted) gaps.emplace_back(std::move(*missing));

  seen.slice = decoded.slice;
  seen.losses_passed = losses;
  seen.ends_in_gap = gap != nullptr && gap->cause != GapCause::uncounted_cycle;
  if (batch != nullptr && !batch->kernel) {
    seen.user_slice = decoded.slice;
    seen.program = decoded.program;
    seen.resume = batch->doubt == Doubt::none ? decoded.resume : ResumePoint{};
    seen.user_tick = decoded.tick;
    seen.user_time = place.time;
  }
  seen.tick = decoded.tick;
}

bool ThreadGaps::ran_on_other_cpu(const DecodedItem& decoded, const Slice* since) const {
  if (!selection_.marks_other_cpus() || since == nullptr || decoded.slice == nullptr ||
      decoded.thread == nullptr || since == decoded.slice) {
    return false;
  }
  if (timeline_.lacks_switches) return true;
  for (std::size_t at = since->position; at < decoded.slice->position; ++at) {
    if (!selection_.wants(decoded.thread->slices[at]->schedule->buffer.cpu)) return true;
  }
  return false;
}

void ThreadGaps::add_gap_for_hole(const DecodedItem& decoded, std::vector<Item>& gaps) {
  const Place& place = place_of(decoded.item);
  LastSeen& seen = threads_[place.thread.serial];
  std::optional<Time>& last = seen.selected_time;
  if ((last && selection_.times().has_hole_between(*last, place.time)) ||
      ran_on_other_cpu(decoded, seen.selected_slice)) {
    gaps.emplace_back(Gap{.place = place, .cause = GapCause::not_selected});
  } else if (std::holds_alternative<Event>(decoded.item)) {
    return;
  }
  last = std::max(last.value_or(place.time), place.time);
  seen.selected_slice = decoded.slice;
}

void ThreadGaps::end_thread(const ThreadLife& thread, std::vector<Item>& gaps) {
  LastSeen& last = threads_[thread.thread.serial];
  if (std::exchange(last.ended, true) || last.ends_in_gap || losses_.empty()) return;
  const auto overlap = overlap_since(thread, last, thread.slices.size(), thread.exited);
  if (!overlap) return;
  const Loss* loss = overlap->loss;
  // A thread with no flow at all gets no gap if it was idle, was not traced, or ran outside the
  // snapshots.
  if (last.slice == nullptr &&
      (loss->cause == GapCause::snapshot_edge || thread.thread.tid == Tid{0} || !thread.traced)) {
    return;
  }
  const Tick tick = std::max(loss->from, overlap->since);
  const Place place{thread.at(tick), loss->schedule->buffer.cpu, timeline_.time_of(tick),
                    loss->buffer, loss->offset};
  if (selection_.wants(place, true)) gaps.emplace_back(loss->gap_at(place));
}

// When a tid is reused, the earlier threads with that tid have ended, and their gaps must come
// first.
void ThreadGaps::end_threads_with_same_tid(const ThreadLife& thread, std::vector<Item>& gaps) {
  for (const ThreadLife* later = &thread; later->names[0].first != Tick{0};) {
    const ThreadLife* earlier =
        timeline_.thread_at(thread.thread.tid, Tick{raw(later->names[0].first) - 1});
    if (earlier == later || earlier->exited == last_tick || threads_[earlier->thread.serial].ended)
      return;
    end_thread(*earlier, gaps);
    later = earlier;
  }
}

void ThreadGaps::add_last_gaps(std::vector<Item>& gaps) {
  for (const ThreadLife& thread : timeline_.threads) end_thread(thread, gaps);
}

}  // namespace ptsb::flow
