// The text and JSON of `ptsb maps`: mappings, and the history of an address.
#pragma once

#include <map>

#include "sideband/recording.hpp"

namespace ptsb::report {

// Messages about what may be missing from the mappings; empty if nothing is.
std::string mappings_summary(const Recording& recording);

// Each process, and the kernel, with the line that heads its part of the text.
std::map<Pid, std::string> process_headings(const Recording& recording);
// As of `time`, or of the end.
std::string mapping_lines(const Recording& recording, Pid pid, std::optional<Time> time, bool json);
std::string history_lines(const Recording& recording, Pid pid, Address address,
                          std::optional<Time> time, bool json);

}  // namespace ptsb::report
