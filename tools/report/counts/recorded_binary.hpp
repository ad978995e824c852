// Finds a binary that the user names among the files of a recording.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "report/counts/count_exports.hpp"

namespace ptsb::report {

struct RecordedBinary {
  std::vector<const CodeFile*> files;  // of the same build, under any name
  std::string problem;                 // if there are none, and the recording has it or its name
};

// `files` are those of the recording.
RecordedBinary find_recorded(const CountedFlow& counted, const std::vector<const CodeFile*>& files,
                             const Binary& binary);

// The files that the flow needed, in the order of their names.
std::vector<const CodeFile*> files_needed(const CountedFlow& counted);

// The first few names, and how many more there are.
std::string some_names(const std::set<std::string>& names);

}  // namespace ptsb::report
