// Works out for which addresses an answer holds.
#pragma once

#include "code/search.hpp"

namespace ptsb::code {

inline constexpr Address last_address{~0ULL};

// Cuts off what lies outside [begin, end).
Located clip(Located located, Address begin, Address end);

// An origin whose bytes lie at their offset in one file. What the file does not reach is missing.
Located locate_in_file(Search& search, const Answer& answer, const model::Origin& origin,
                       Address address);

// The part of a memory image that holds an address, or else the hole around it. The image is
// `distance` higher than its segments say. `file` and `missing` are left to the caller.
struct ImagePart {
  Located range;
  bool held = false;
};
ImagePart image_part(const ElfFile& image, Address address, std::uint64_t distance = 0);

}  // namespace ptsb::code
