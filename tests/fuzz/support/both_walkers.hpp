#pragma once

#include "sideband/flow.hpp"

namespace ptsb::test {

// Decodes with each walker, and for counts only. If the results differ, says so and aborts.
void compare_walkers(const Recording& recording, FlowOptions options = {});

}  // namespace ptsb::test
