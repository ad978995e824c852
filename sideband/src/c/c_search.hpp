// Where a C program tells ptsb to look for code.
#pragma once

#include "ptsb.h"
#include "sideband/recording.hpp"

namespace ptsb::c {

// `search` may be null.
CodeSearch search_of(const ptsb_search* search);

}  // namespace ptsb::c
