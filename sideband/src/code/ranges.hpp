// Works out the range of addresses for which a file has the code, or for which code is missing.
#pragma once

#include "code/search.hpp"

namespace ptsb::code {

inline constexpr Address last_address{~0ULL};

// Cuts off what lies outside [begin, end).
CodeRange clip(CodeRange located, Address begin, Address end);

// The range around `address` in a mapping of one file. The part of the mapping past the file's end
// is missing code.
CodeRange locate_in_file(Search& search, const KeptResult& answer, const model::Origin& origin,
                         Address address);

// The segment of a core, kcore or vmlinux that holds an address, or else the hole around it. The
// image lies `distance` higher than its segments say. The caller fills in `file` and `missing`.
struct ImagePart {
  CodeRange range;
  bool held = false;
};
ImagePart image_part(const ElfFile& image, Address address, std::uint64_t distance = 0);

}  // namespace ptsb::code
