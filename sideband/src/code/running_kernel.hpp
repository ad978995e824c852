// Tells whether a recording is from this machine and the kernel that runs on it now.
#pragma once

#include <span>

#include "code/code_finder.hpp"

namespace ptsb::code {

bool is_this_host(const RecordedFacts& facts);
// `kernel_ids` are the build ids that the recording has for its kernel, if any.
bool is_from_running_kernel(const RecordedFacts& facts, std::span<const std::string> kernel_ids);

}  // namespace ptsb::code
