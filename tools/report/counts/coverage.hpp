// How often each line, function and conditional branch ran, over all the binaries that hold it.
#pragma once

#include <compare>
#include <map>
#include <string>
#include <utility>

#include "report/counts/file_counts.hpp"

namespace ptsb::report {

struct SourceCoverage {
  // Tells the branches of a line apart. Copies of a function share theirs only if they are compiled
  // alike, since another copy may test the opposite condition.
  struct BranchKey {
    std::uint32_t line = 0;
    std::string function;        // that holds it, and was not inlined
    std::uint64_t size = 0;      // of that function's code
    std::uint64_t distance = 0;  // from that function's entry
    auto operator<=>(const BranchKey&) const = default;
  };
  struct Branch {
    std::uint64_t reached = 0, not_taken = 0, taken = 0;
  };

  std::map<std::uint32_t, std::uint64_t> lines;
  std::map<std::pair<std::uint32_t, std::string>, std::uint64_t> functions;  // by line and name
  std::map<BranchKey, Branch> branches;
};

// By the path of the source.
using Coverage = std::map<std::string, SourceCoverage>;

// Adds one binary.
void add_coverage(Coverage& coverage, const SourceMap& map, const FileCounts& counts);

}  // namespace ptsb::report
