// Finds the separate file that holds a build's symbols and DWARF.
#pragma once

#include "code/search.hpp"

namespace ptsb::code {

// By build id, then by .gnu_debuglink. Null if there is none that belongs to this very build.
const File* find_debug_file(Search& search, const Use& use);

}  // namespace ptsb::code
