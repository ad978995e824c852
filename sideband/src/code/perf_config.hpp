// Finds perf's build-id cache as perf does.
#pragma once

#include <string>
#include <vector>

namespace ptsb::code {

// The folder that perf passes to its scripts, the one that its configuration names as buildid.dir,
// and ~/.debug, which may hold what was recorded before that was set.
std::vector<std::string> perf_caches();

}  // namespace ptsb::code
