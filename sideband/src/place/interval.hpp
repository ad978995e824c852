// When a range of trace was written, by byte offsets and by time.
#pragma once

#include "recording/buffer_trace.hpp"

namespace ptsb::flow {

// The anchors after an offset. None in a snapshot, whose offsets count in its ring.
std::span<const Anchor> anchors_after(const BufferTrace& trace, const Stretch& stretch,
                                      std::uint64_t offset);

// For the trace in [begin, end), whose own times are `earliest` and so on.
Interval interval_of(const Timeline& timeline, const TraceConfig& config, const BufferTrace& trace,
                     const Stretch& stretch, std::uint64_t begin, std::uint64_t end,
                     Time earliest = {}, Time latest_begin = end_of_time,
                     Time latest_end = end_of_time);

// Those in which a thread may have been on the CPU at some point of [earliest, latest].
std::span<const Slice> slices_during(const Schedule& schedule, Tick earliest, Tick latest);

}  // namespace ptsb::flow
