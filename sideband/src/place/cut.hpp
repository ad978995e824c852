// Cuts a segment in two where the thread or the code may change inside it, so that each half is
// placed by itself.
#pragma once

#include "place/attribution.hpp"
#include "walk/segment_walker.hpp"

namespace ptsb::flow {

using Halves = std::pair<Segment, Segment>;

// Cuts near the middle: after a TIP, or after the last branch before a timestamp. Nothing if the
// segment has no such point.
std::optional<Halves> cut_in_half(const Scan& scan, const Segment& segment);

// Cuts at `address`, which a walk reaches after using the packets up to `position`. That can split
// a TNT packet, so the halves get a copy of the packets in `store`. Nothing if TNT bits from before
// the segment are still unused there.
std::optional<Halves> cut_at(const Scan& scan, const Segment& segment, PacketPosition position,
                             Address address, PacketStore& store);

}  // namespace ptsb::flow
