// The exports that are made of counts: which files each takes, and what it says about the rest.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "sideband/binary.hpp"
#include "sideband/edge_counts.hpp"
#include "sideband/flow.hpp"

namespace ptsb::report {

// A flow that has ended, and its counts.
struct CountedFlow {
  const Recording& recording;
  const FlowOptions& options;
  const Flow& flow;
  const EdgeCounts& counts;
};

struct CountExport {
  std::string text;
  std::vector<std::string> remarks;
  std::string failure;  // if there is nothing to write
};

struct CoverageOptions {
  std::vector<Binary> binaries;  // by default, all that are not the system's
  std::vector<std::pair<std::string, std::string>> source_prefixes;  // as compiled, and as here
  bool keeps_missing_sources = false;
};

CountExport export_lcov(const CountedFlow& counted, const CoverageOptions& options);

enum class Optimizer : std::uint8_t { bolt, llvm };
CountExport export_branches(const CountedFlow& counted, const Binary& binary, Optimizer optimizer);

}  // namespace ptsb::report
