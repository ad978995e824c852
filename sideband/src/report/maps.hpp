// Words mappings, and the history of an address. Each function gives one line.
#pragma once

#include "sideband/recording.hpp"

namespace ptsb::report {

std::string mapping_text(const MappedRange& range);
std::string mapping_json(const MappedRange& range);
std::string change_text(const AddressChange& change);
std::string change_json(Pid pid, const AddressChange& change);

}  // namespace ptsb::report
