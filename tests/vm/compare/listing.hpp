// A decoder's output: lines of "[CPU] TID HEXIP", in which the CPU may be missing or come second.
#pragma once

#include <istream>
#include <map>
#include <string>
#include <vector>

#include "../truth_format.hpp"

namespace ptsb::vm {

// What was listed as certain for one CPU, or for one thread.
struct ListedStream {
  std::vector<Step> steps;
  std::vector<std::size_t> marks;  // positions in `steps` that a gap or a doubt comes before
};

struct Listing {
  bool by_cpu = false;
  std::map<std::uint32_t, ListedStream> streams;
  std::map<std::string, std::uint64_t> gaps;  // by cause
  std::uint64_t uncertain = 0;
  std::uint64_t marks = 0;
};

// Lines from "# uncertain" to "# end of uncertain" are only counted. Any other line that is no
// instruction is a gap. A mark counts for all streams, as it may concern several.
Listing read_listing(std::istream& text);

}  // namespace ptsb::vm
