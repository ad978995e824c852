#include "flow/deliver/holes.hpp"

#include <algorithm>

namespace ptsb::flow {
namespace {

bool loses_trace(GapCause cause) {
  using enum GapCause;
  return cause == overflow || cause == trace_truncated || cause == trace_partial ||
         cause == trace_missing || cause == trace_damaged || cause == trace_cut ||
         cause == snapshot_edge || cause == over_limit;
}

}  // namespace

Holes::Holes(const Recording::Parts& parts, const Selection& selection)
    : parts_(parts), selection_(selection), threads_(parts.timeline->threads.size() + 1) {
  std::map<const Lane*, std::optional<GapCause>> before;
  if (parts.cut || parts.config.snapshot) {
    for (const auto& [ring, lane] : parts.timeline->lanes) {
      before[&lane] = parts.config.snapshot ? GapCause::snapshot_edge : GapCause::trace_cut;
    }
  }
  for (const TraceStream& stream : parts.streams) {
    if (!stream.stretches().empty()) before[&stream.lane()] = stream.stretches().front().before;
  }
  for (const auto& [lane, cause] : before) {
    if (cause && selection.wants(lane->ring.cpu)) holes_[lane].push_back({.cause = *cause});
  }
}

Gap Holes::Hit::gap_at(const Place& place) const {
  const Cpu cpu = stint->lane->ring.cpu;
  return {.place = place,
          .cause = hole->cause,
          .detail = cpu == no_cpu ? "" : "while it ran on CPU " + std::to_string(raw(cpu))};
}

std::optional<Holes::Hit> Holes::first_hit(const ThreadLife& thread, const Seen& last,
                                           std::size_t end) const {
  for (std::size_t i = last.stint != nullptr ? last.stint->position : 0; i < end; ++i) {
    const Stint* stint = thread.stints[i];
    const auto of_lane = holes_.find(stint->lane);
    if (of_lane == holes_.end()) continue;
    const auto holes =
        std::span(of_lane->second).subspan(stint == last.stint ? last.holes_behind : 0);
    const auto hole = std::partition_point(
        holes.begin(), holes.end(), [&](const Hole& h) { return h.to <= stint->user_begin; });
    if (hole != holes.end() && hole->from < stint->user_end) return Hit{stint, &*hole};
  }
  return {};
}

std::optional<Gap> Holes::before(const Entry& entry) {
  const auto* gap = std::get_if<Gap>(&entry.item);
  if (gap == nullptr && holes_.empty()) {
    if (entry.stint != nullptr) threads_[place_of(entry.item).thread.serial] = {entry.stint};
    return {};
  }
  if (std::holds_alternative<Event>(entry.item) &&
      std::get<Event>(entry.item).kind != Event::Kind::enabled) {
    return {};
  }

  const Place& place = place_of(entry.item);
  const Lane* lane = &parts_.streams[place.buffer].lane();
  const bool opens = gap != nullptr && loses_trace(gap->cause);
  const auto holes = opens ? holes_.try_emplace(lane).first : holes_.find(lane);
  if (holes != holes_.end() && !holes->second.empty() && holes->second.back().to == last_tick) {
    if (!opens) holes->second.back().to = std::max(holes->second.back().from, entry.tick);
  } else if (opens) {
    holes->second.push_back({entry.tick, last_tick, gap->cause, place.buffer, place.offset});
  }

  if (entry.stint == nullptr || entry.stint->thread == nullptr) return {};
  const Seen last = std::exchange(
      threads_[place.thread.serial],
      {entry.stint, gap != nullptr, holes != holes_.end() ? holes->second.size() : 0});
  if (last.stint == entry.stint || last.ends_in_gap || opens) return {};
  const auto hit = first_hit(*entry.stint->thread, last, entry.stint->position + 1);
  return hit ? std::optional(hit->gap_at(place)) : std::nullopt;
}

std::optional<Gap> Holes::next_at_end() {
  const Timeline& timeline = *parts_.timeline;
  while (!holes_.empty() && ended_ < timeline.threads.size()) {
    const ThreadLife& thread = timeline.threads[ended_++];
    const Seen& last = threads_[thread.thread.serial];
    const auto hit = first_hit(thread, last, thread.stints.size());
    if (!hit || last.ends_in_gap) continue;
    // Of the threads with no flow at all, leave out those that were not meant to have any.
    if (last.stint == nullptr &&
        (hit->hole->cause == GapCause::snapshot_edge || thread.thread.tid == Tid{0} ||
         (timeline.per_task && !thread.process->traced))) {
      continue;
    }
    const Lane* lane = hit->stint->lane;
    const Tick tick = std::max(hit->hole->from, hit->stint->user_begin);
    const Place place{thread.at(tick), lane->ring.cpu, timeline.time_of(tick), hit->hole->buffer,
                      hit->hole->offset};
    if (selection_.wants(place, true)) return hit->gap_at(place);
  }
  return {};
}

}  // namespace ptsb::flow
