// Finds the separate files that hold a build's symbols and DWARF.
#pragma once

#include "code/search.hpp"

namespace ptsb::code {

// By build id, then by .gnu_debuglink. Null if there is none that belongs to this very build.
const File* find_debug_file(Search& search, const FoundFile& use);
// The file to read DWARF from: `code` if it has any or `debug` is null, and else `debug`.
const File& dwarf_holder(const File& code, const File* debug);

// How a file names the one to which dwz moved the entries that it shares with others.
struct SharedDebugLink {
  std::string_view name, build_id;
};
std::optional<SharedDebugLink> shared_debug_link(const File& dwarf);
// The file to which dwz moved the entries that `dwarf` shares with others, or null.
const File* find_shared_debug_file(Search& search, const File& dwarf);

// The ELF files at the places of a program's .dwp file, or of one of its .dwo files. Only the ids
// of the units in them tell whether they are the right ones.
std::vector<DebugPart> find_dwarf_packages(Search& search, const FoundFile& use);
std::vector<DebugPart> find_split_unit_files(Search& search, const FoundFile& use,
                                             const SplitUnitName& unit);

}  // namespace ptsb::code
