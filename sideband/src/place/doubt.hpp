// The doubt that is reported for a segment's flow. Some things that bear on it are known only once
// the segment has been walked, so the walk's caller passes them in and changes no attribution.
#pragma once

#include "place/attribution.hpp"

namespace ptsb::flow {

// The doubt about the segment's thread and code. `tnt_source` is the segment before it if that one
// left TNT bits unused, and else null. Those bits are only as certain as the code that left them.
inline Doubt placement_doubt(const PlacedSegment& placed, const PlacedSegment* tnt_source) {
  const Doubt own = placed.attribution.doubt;
  return own == Doubt::none && tnt_source != nullptr ? tnt_source->attribution.doubt : own;
}

// The doubt to report, given placement_doubt() and whether the walk found a mismatch. Damage or a
// mismatch overrides other doubts, except that lost records are the likelier cause of a mismatch.
inline Doubt flow_doubt(const PlacedSegment& placed, Doubt from_placement, bool mismatched,
                        bool ran_assumed_code) {
  if (placed.segment.damaged || (mismatched && from_placement != Doubt::sideband_lost)) {
    return Doubt::mismatch;
  }
  const Doubt doubt =
      from_placement != Doubt::none ? from_placement : placed.attribution.doubt_or_unknown_thread();
  return doubt == Doubt::none && ran_assumed_code ? Doubt::assumed_code : doubt;
}

}  // namespace ptsb::flow
