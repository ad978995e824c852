#include "place/interval.hpp"

#include <algorithm>

namespace ptsb::flow {
namespace {

// As std::partition_point, but quick if the answer is at `hint` or just after it.
template <class T>
std::size_t partition_point_near(std::span<const T> all, std::size_t hint, const auto& is_before) {
  constexpr std::size_t few = 4;
  if (hint <= all.size() && (hint == 0 || is_before(all[hint - 1]))) {
    for (const std::size_t end = hint + few; hint != end; ++hint) {
      if (hint == all.size() || !is_before(all[hint])) return hint;
    }
  }
  return static_cast<std::size_t>(std::ranges::partition_point(all, is_before) - all.begin());
}

}  // namespace

std::span<const Anchor> anchors_after(const BufferTrace& trace, const Stretch& stretch,
                                      std::uint64_t offset, ScheduleHint* hint) {
  if (!stretch.aux_begin) return {};
  const std::span<const Anchor> anchors = trace.schedule().anchors;
  const std::uint64_t aux_offset = stretch.aux_offset(offset);
  const std::size_t first =
      partition_point_near(anchors, hint != nullptr ? hint->anchor : 0,
                           [&](const Anchor& anchor) { return anchor.offset <= aux_offset; });
  if (hint != nullptr) hint->anchor = first;
  return anchors.subspan(first);
}

Interval interval_of(const Timeline& timeline, const TraceConfig& config, const BufferTrace& trace,
                     const Stretch& stretch, std::uint64_t begin, std::uint64_t end, Time earliest,
                     Time latest_begin, Time latest_end, ScheduleHint* hint) {
  Interval when;
  if (stretch.aux_begin) {
    const auto after_begin = anchors_after(trace, stretch, begin, hint);
    const bool spans_anchor =
        end > begin && !after_begin.empty() && after_begin[0].offset < stretch.aux_offset(end);
    const auto after_end =
        spans_anchor ? anchors_after(trace, stretch, end - 1, hint) : after_begin;
    const auto& all = trace.schedule().anchors;
    if (const std::size_t before = all.size() - after_begin.size(); before != 0) {
      when.earliest = all[before - 1].tick;
    }
    if (!after_begin.empty()) when.latest_begin = after_begin[0].tick;
    if (!after_end.empty()) when.latest_end = after_end[0].tick;
  }
  if (!timeline.timed || !config.time) return when;

  if (latest_end == end_of_time) {
    const Tsc read = trace.reference(end);
    const Time time = read != Tsc{} ? config.time->to_time(read) : Time{};
    if (time > earliest) latest_end = time;
  }
  const Interval timed{std::max(when.earliest, Tick{raw(earliest)}),
                       std::min(when.latest_begin, Tick{raw(std::min(latest_begin, latest_end))}),
                       std::min(when.latest_end, Tick{raw(latest_end)})};
  // If the timestamps contradict the AUX records, trust the records.
  if (timed.earliest > timed.latest_begin) return when;
  return {timed.earliest, timed.latest_begin, std::max(timed.latest_begin, timed.latest_end)};
}

std::span<const Slice> slices_during(const Schedule& schedule, Tick earliest, Tick latest,
                                     ScheduleHint* hint) {
  const std::span<const Slice> slices = schedule.slices;
  const std::size_t first =
      partition_point_near(slices, hint != nullptr ? hint->slice : 0,
                           [&](const Slice& s) { return s.latest < earliest; });
  if (hint != nullptr) hint->slice = first;
  const auto rest = slices.subspan(first);
  return rest.first(
      partition_point_near(rest, 0, [&](const Slice& s) { return s.earliest <= latest; }));
}

}  // namespace ptsb::flow
