// What to do about a gap. The library's remedies speak of perf, which a bare trace did not come
// from.
#pragma once

#include <string_view>

#include "sideband/recording.hpp"

namespace ptsb::report {

std::string_view remedy_in(const Recording& recording, GapCause cause);

}  // namespace ptsb::report
