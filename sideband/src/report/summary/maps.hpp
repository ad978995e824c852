// Words mappings, and the history of an address.
#pragma once

#include "sideband/recording.hpp"

namespace ptsb::report {

bool sideband_has_times(const Recording& recording);
// Messages about what may be missing from the mappings; empty if nothing is.
std::string mappings_summary(const Recording& recording);

// Each gives one line.
std::string mapping_text(const MappedRange& range);
std::string mapping_json(const MappedRange& range);
std::string change_text(const AddressChange& change);
std::string change_json(Pid pid, const AddressChange& change);

}  // namespace ptsb::report
