// Which enables have too early a time for libipt-sb.
//
// It applies a record at the first event whose time has reached the record's. But an event has the
// time of the last timing packet, and a switch or a mapping may lie between that packet and the
// event. No shift of the records helps, since enables on both sides of one can have the same time.
#pragma once

#include "report/ptxed/enables.hpp"
#include "sideband/bare_records.hpp"
#include "sideband/code_sources.hpp"

namespace ptsb::report {

// Sets Enable::needed where libipt-sb would lack the process or the code that ran. `enables` has a
// list for each buffer. Decodes the recording, unless time alone puts all records in order,
// and gives the code that this needed.
CodeNeeded find_needed_times(const Recording& recording, const BareRecords& records,
                             std::vector<std::vector<Enable>>& enables);

}  // namespace ptsb::report
