// A binary's taken branches and the straight code between them, as optimizers read those.
#pragma once

#include <string>
#include <vector>

#include "report/counts/file_counts.hpp"
#include "sideband/binary.hpp"

namespace ptsb::report {

struct BranchProfile {
  struct Counted {
    Address from{}, to{};
    std::uint64_t count = 0;
  };

  // An end outside the binary is 0.
  std::vector<Counted> branches;
  // From a branch's target to the address of a taken branch. Each instruction and each branch that
  // is not taken lies in as many as it ran. Counts do not say which start went with which end, so
  // of those that overlap, the first to start is the first to end.
  std::vector<Counted> ranges;
};

BranchProfile branch_profile(const Binary& binary, const FileCounts& counts);

std::string bolt_text(const BranchProfile& profile);     // for `llvm-bolt --pa`
std::string profgen_text(const BranchProfile& profile);  // for `--unsymbolized-profile`

}  // namespace ptsb::report
