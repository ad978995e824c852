// Collects what the sideband says about the files and the kernel code that the search must find.
#pragma once

#include "code/code_finder.hpp"
#include "timeline/sideband.hpp"

namespace ptsb::flow {

void add_code_facts(const Sideband& sideband, code::RecordedFacts& facts);

}  // namespace ptsb::flow
