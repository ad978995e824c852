#include "flow/holes.hpp"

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
    : parts_(parts), threads_(parts.timeline->threads.size() + 1) {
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

std::optional<GapCause> Holes::lost_in(const Stint& stint) const {
  const auto holes = holes_.find(stint.lane);
  if (holes == holes_.end()) return {};
  const auto hole = std::partition_point(holes->second.begin(), holes->second.end(),
                                         [&](const Hole& h) { return h.to <= stint.user_begin; });
  if (hole == holes->second.end() || hole->from >= stint.user_end) return {};
  return hole->cause;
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
  if (const auto holes = holes_.find(lane);
      holes != holes_.end() && holes->second.back().to == last_tick) {
    if (!opens) holes->second.back().to = std::max(holes->second.back().from, entry.tick);
  } else if (opens) {
    holes_[lane].push_back({entry.tick, last_tick, gap->cause});
  }

  if (entry.stint == nullptr || entry.stint->thread == nullptr) return {};
  const Seen last = std::exchange(threads_[place.thread.serial], {entry.stint, gap != nullptr});
  if (last.stint == entry.stint || last.ends_in_gap || opens) return {};
  const auto& stints = entry.stint->thread->stints;
  for (std::size_t i = last.stint != nullptr ? last.stint->position : 0; i <= entry.stint->position;
       ++i) {
    if (const auto cause = lost_in(*stints[i])) {
      const Cpu cpu = stints[i]->lane->ring.cpu;
      return Gap{.place = place,
                 .cause = *cause,
                 .detail = cpu == no_cpu ? "" : "while it ran on CPU " + std::to_string(raw(cpu))};
    }
  }
  return {};
}

}  // namespace ptsb::flow
