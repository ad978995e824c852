#include "deliver/sideband_items.hpp"

#include <algorithm>

#include "pevent/print.hpp"
#include "recording/access.hpp"

namespace ptsb::flow {

std::vector<DecodedItem> sideband_items(const Recording& recording, const Selection& selection) {
  const Timeline& timeline = timeline_of(recording);
  const auto place_at = [&](const ThreadLife* thread, const BufferId& buffer, Tick tick) {
    return Place{thread != nullptr ? thread->at(tick) : Thread{}, buffer.cpu,
                 timeline.time_of(tick)};
  };
  const auto wants = [&](const Place& place, bool by_thread) {
    return (place.cpu == no_cpu || selection.wants(place.cpu)) &&
           (!timeline.timed || selection.wants(place.time)) &&
           (!by_thread || selection.wants(place.thread));
  };

  const auto add_records = [&](std::vector<DecodedItem>& items) {
    const auto log = read_log(recording);
    for (const RecordLog::Entry& logged : log->entries()) {
      if (!logged.takes_effect) continue;
      const Place place =
          place_at(timeline.thread_at(logged.subject, logged.tick), {logged.cpu}, logged.tick);
      if (!wants(place, true)) continue;
      Event event{.place = place, .kind = Event::Kind::sideband, .value = logged.offset};
      std::ignore =
          pevent::Printer(event.text, pevent::Printer::Style::text).print(log->record(logged));
      if (event.text.ends_with('\n')) event.text.pop_back();
      items.emplace_back(std::move(event), logged.tick);
    }
  };

  std::vector<DecodedItem> items;
  for (const LostRecords& lost : timeline.lost) {
    const Place place = place_at(lost.thread, lost.buffer, lost.tick);
    // The records of a CPU's buffer may have been any thread's.
    if (!wants(place, lost.buffer.tid != no_tid)) continue;
    items.emplace_back(
        Gap{.place = place,
            .cause = GapCause::sideband_lost,
            .detail = std::to_string(lost.count) + (lost.count == 1 ? " record" : " records")},
        lost.tick);
  }
  for (const Pause& pause : timeline.pauses) {
    const Place place = place_at(nullptr, {}, pause.from);
    if (!wants(place, false)) continue;
    items.emplace_back(Gap{.place = place,
                           .cause = GapCause::trace_paused,
                           .detail = "no records say which threads ran meanwhile"},
                       pause.from);
  }
  if (selection.options().sideband_events) add_records(items);
  std::stable_sort(items.begin(), items.end(), [](auto& a, auto& b) { return a.tick < b.tick; });
  return items;
}

}  // namespace ptsb::flow
