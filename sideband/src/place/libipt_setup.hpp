// What a libipt decoder that somebody else runs is set up with.
#pragma once

#include <functional>

#include "code/code_finder.hpp"

namespace ptsb::flow {

struct ImageCode;

// Visits every range of user and kernel code, in address order.
void for_each_range(const code::CodeFinder& finder, const ImageCode& code,
                    const std::function<void(const code::Located&)>& visit);

}  // namespace ptsb::flow
