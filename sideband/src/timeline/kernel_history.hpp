// Builds the history of the kernel's code from the records for its image, modules, BPF programs and
// patches (TEXT_POKE). All processes share it.
#pragma once

#include "timeline/timeline.hpp"

namespace ptsb::flow {

void build_kernel_history(const Sideband& sideband, Timeline& timeline);

}  // namespace ptsb::flow
