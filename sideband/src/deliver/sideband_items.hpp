// Makes the flow items that come from the sideband and not from the trace, for merging with the
// decoded items.
#pragma once

#include "deliver/piece_decoder.hpp"
#include "sideband/recording.hpp"

namespace ptsb::flow {

// Sorted by tick: a gap for each loss of records and each pause and, if the options ask for them,
// an event for each record.
std::vector<DecodedItem> sideband_items(const Recording& recording, const Selection& selection);

}  // namespace ptsb::flow
