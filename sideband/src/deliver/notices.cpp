#include "deliver/notices.hpp"

#include <algorithm>

#include "recording/parts.hpp"

namespace ptsb::flow {

std::vector<DecodedItem> sideband_notices(const Recording::Parts& parts,
                                          const Selection& selection) {
  const Timeline& timeline = *parts.timeline;
  const auto place_at = [&](const ThreadLife* thread, const BufferId& buffer, Tick tick) {
    return Place{thread != nullptr ? thread->at(tick) : Thread{}, buffer.cpu,
                 timeline.time_of(tick)};
  };
  const auto wants = [&](const Place& place, bool by_thread) {
    return (place.cpu == no_cpu || selection.wants(place.cpu)) &&
           (!timeline.timed || selection.wants(place.time)) &&
           (!by_thread || selection.wants(place.thread));
  };

  const auto add_records = [&](std::vector<DecodedItem>& notices) {
    Contents contents =
        parts.reader ? read_contents(*parts.reader, true).value() : read_contents(parts.raw, true);
    put_in_order(contents.sideband);
    for (const SidebandRecord& record : contents.sideband.records) {
      Tid tid = record.task.tid;
      if (const auto* mapped = std::get_if<model::Mapped>(&record.change)) tid = mapped->task.tid;
      if (const auto* named = std::get_if<model::Named>(&record.change)) tid = named->task.tid;
      const Tick tick = record.moment.tick;
      const Place place = place_at(timeline.thread_at(tid, tick), record.buffer, tick);
      if (!wants(place, true)) continue;
      notices.push_back(
          {.item =
               Event{place, Event::Kind::sideband, {}, {}, record.offset, std::string(record.text)},
           .tick = tick});
    }
  };

  std::vector<DecodedItem> notices;
  for (const LostRecords& lost : timeline.lost) {
    const Place place = place_at(lost.thread, lost.buffer, lost.tick);
    // The records of a CPU's buffer may have been any thread's.
    if (!wants(place, lost.buffer.tid != no_tid)) continue;
    notices.push_back({.item = Gap{.place = place,
                                   .cause = GapCause::sideband_lost,
                                   .detail = std::to_string(lost.count) +
                                             (lost.count == 1 ? " record" : " records")},
                       .tick = lost.tick});
  }
  for (const Pause& pause : timeline.pauses) {
    const Place place = place_at(nullptr, {}, pause.from);
    if (!wants(place, false)) continue;
    notices.push_back({.item = Gap{.place = place,
                                   .cause = GapCause::trace_paused,
                                   .detail = "no records say which threads ran meanwhile"},
                       .tick = pause.from});
  }
  if (selection.options().sideband_events) add_records(notices);
  std::stable_sort(notices.begin(), notices.end(),
                   [](auto& a, auto& b) { return a.tick < b.tick; });
  return notices;
}

}  // namespace ptsb::flow
