// The items that come from the sideband rather than the trace.
#pragma once

#include "deliver/piece_decoder.hpp"

namespace ptsb::flow {

// In order: a gap for each loss of records and each pause and, if they are asked for, an event for
// each record.
std::vector<DecodedItem> sideband_notices(const Recording::Parts& parts,
                                          const Selection& selection);

}  // namespace ptsb::flow
