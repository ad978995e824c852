// Bounds the time in which a range of trace was written, from the AUX records around its bytes and
// from its own timestamps. That says which slices it can belong to.
#pragma once

#include "recording/buffer_trace.hpp"

namespace ptsb::flow {

// Where the last searches of a schedule ended, and the next are likely to. Any value is safe.
struct ScheduleHint {
  std::size_t slice = 0, anchor = 0;
};

// The anchors after an offset. A snapshot has none, since its buffer wraps and so its offsets say
// nothing about time.
std::span<const Anchor> anchors_after(const BufferTrace& trace, const Stretch& stretch,
                                      std::uint64_t offset, ScheduleHint* hint = nullptr);

// When the bytes in [begin, end) were written. The three times are what their packets say, as in
// Segment.
Interval interval_of(const Timeline& timeline, const TraceConfig& config, const BufferTrace& trace,
                     const Stretch& stretch, std::uint64_t begin, std::uint64_t end,
                     Time earliest = {}, Time latest_begin = end_of_time,
                     Time latest_end = end_of_time, ScheduleHint* hint = nullptr);

// The slices whose thread may have been on the CPU at some point of [earliest, latest].
std::span<const Slice> slices_during(const Schedule& schedule, Tick earliest, Tick latest,
                                     ScheduleHint* hint = nullptr);

}  // namespace ptsb::flow
