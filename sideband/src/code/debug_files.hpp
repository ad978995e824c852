// Finds the separate file that holds a build's symbols and DWARF.
#pragma once

#include "code/search.hpp"

namespace ptsb::code {

// By build id, then by .gnu_debuglink. Null if there is none that belongs to this very build.
const File* find_debug_file(Search& search, const FoundFile& use);
// The file to read DWARF from: `code` if it has any or `debug` is null, and else `debug`.
const File& dwarf_holder(const File& code, const File* debug);
// The file to which dwz moved the entries that `dwarf` shares with others, or null.
const File* find_shared_debug_file(Search& search, const File& dwarf);

}  // namespace ptsb::code
