// The kernel's code over time: its image, modules, BPF programs and patches.
#pragma once

#include "timeline/timeline.hpp"

namespace ptsb::flow {

void build_kernel_history(const Sideband& sideband, Timeline& timeline);

}  // namespace ptsb::flow
