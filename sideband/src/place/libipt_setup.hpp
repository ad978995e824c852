// What a libipt decoder that somebody else runs is set up with.
#pragma once

#include <functional>
#include <vector>

#include "code/code_finder.hpp"
#include "sideband/recording.hpp"

namespace ptsb::flow {

struct ImageCode;

// A buffer's trace in one block, without padding or overlap. Trace offsets count in it.
std::vector<std::uint8_t> trace_bytes(const Recording& recording, std::uint32_t buffer);
// Everything but `begin` and `end`.
pt_config decoder_config(const Recording& recording);

// Visits every range of user and kernel code, in address order.
void for_each_range(const code::CodeFinder& finder, const ImageCode& code,
                    const std::function<void(const code::Located&)>& visit);

}  // namespace ptsb::flow
