// The items that come from the sideband rather than the trace.
#pragma once

#include "deliver/piece_decoder.hpp"
#include "recording/record_log.hpp"

namespace ptsb::flow {

// In order: a gap for each loss of records and each pause and, if they are asked for, an event for
// each record.
std::vector<DecodedItem> sideband_items(const Timeline& timeline, const RecordLog& log,
                                        const Selection& selection);

}  // namespace ptsb::flow
