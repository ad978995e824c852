#include "place/interval.hpp"

#include <algorithm>

namespace ptsb::flow {

std::span<const Anchor> anchors_after(const BufferTrace& trace, const Stretch& stretch,
                                      std::uint64_t offset) {
  if (!stretch.aux_begin) return {};
  const auto& anchors = trace.schedule().anchors;
  const std::uint64_t aux_offset = stretch.aux_offset(offset);
  return {std::partition_point(anchors.begin(), anchors.end(),
                               [&](const Anchor& anchor) { return anchor.offset <= aux_offset; }),
          anchors.end()};
}

Interval interval_of(const Timeline& timeline, const TraceConfig& config, const BufferTrace& trace,
                     const Stretch& stretch, std::uint64_t begin, std::uint64_t end, Time earliest,
                     Time latest_begin, Time latest_end) {
  Interval when;
  if (stretch.aux_begin) {
    const auto after_begin = anchors_after(trace, stretch, begin);
    const bool spans_anchor =
        end > begin && !after_begin.empty() && after_begin[0].offset < stretch.aux_offset(end);
    const auto after_end = spans_anchor ? anchors_after(trace, stretch, end - 1) : after_begin;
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

std::span<const Slice> slices_during(const Schedule& schedule, Tick earliest, Tick latest) {
  const auto& slices = schedule.slices;
  const auto first = std::partition_point(slices.begin(), slices.end(),
                                          [&](const Slice& s) { return s.latest < earliest; });
  return {first, std::partition_point(first, slices.end(),
                                      [&](const Slice& s) { return s.earliest <= latest; })};
}

}  // namespace ptsb::flow
