// Cuts a segment in which the thread or the code may change, so that each part is placed by itself.
#pragma once

#include "place/attribution.hpp"
#include "walk/segment_walker.hpp"

namespace ptsb::flow {

using Halves = std::pair<Segment, Segment>;

// Cuts near the middle: after a TIP, or after the last branch before a stamp. Nothing if the
// segment has no such place.
std::optional<Halves> cut_in_half(const Scan& scan, const Segment& segment);

// Cuts where a walk that has used so much of the trace comes to `address`. Appends the steps of
// both parts to the scan. Nothing if TNT bits from before the segment are still unused there.
std::optional<Halves> cut_at(const Scan& scan, const Segment& segment, Progress progress,
                             Address address, PacketStore& store);

}  // namespace ptsb::flow
