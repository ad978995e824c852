// Finds the buffer that each record of a per-thread recording was written to.
#pragma once

#include "timeline/sideband.hpp"

namespace ptsb::flow {

// A record names only its tid, which is not enough: a reused tid has a new buffer, and a thread
// that takes its leader's tid by exec keeps its old buffer. `records` are in file order.
void assign_thread_buffers(std::vector<SidebandRecord>& records);

}  // namespace ptsb::flow
