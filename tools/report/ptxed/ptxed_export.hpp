// A recording as the raw files and options that Intel's ptxed and ptdump take.
#pragma once

#include <string>
#include <vector>

#include "sideband/pack.hpp"

namespace ptsb::report {

struct PtxedExport {
  std::vector<std::string> buffers;  // "cpu0": there are cpu0.pt, cpu0.ptxed and cpu0.ptdump
  std::vector<std::string> remarks;  // what ptxed will not manage with these files
  std::vector<CodeSource> code;      // all that was looked up and found
  std::vector<Packed::Copy> copies;
  std::vector<Packed::Refusal> refusals;
  bool is_whole = true;  // false if trace was lost, or a mapped file is lacking
};

// `folder` must be new or empty, and appears whole or not at all. Throws pevent::Exception.
PtxedExport export_for_ptxed(const Recording& recording, const std::string& folder);

}  // namespace ptsb::report
