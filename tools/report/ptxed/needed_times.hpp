// Finds the TIP.PGE packets that need an added timestamp, for ptxed to decode the right code.
//
// ptxed applies a record at the first trace event whose time has reached the record's. An event has
// the time of the last timing packet, so a context switch or a mapping between that packet and a
// TIP.PGE is applied too late. Shifting the times of the records cannot mend that, since TIP.PGE
// packets before and after one record can have the same time.
#pragma once

#include "report/ptxed/enables.hpp"
#include "sideband/bare_records.hpp"
#include "sideband/code_sources.hpp"

namespace ptsb::report {

// Sets Enable::needed where libipt-sb would have the wrong process or code. `enables` has a
// list for each buffer. Decodes the recording, unless time alone puts all records in order,
// and gives the code that this needed.
CodeNeeded find_needed_times(const Recording& recording, const BareRecords& records,
                             std::vector<std::vector<Enable>>& enables);

}  // namespace ptsb::report
