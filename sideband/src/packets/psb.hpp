// Finds PSB packets in raw trace. Decoding can start only at one of them.
#pragma once

#include "sideband/items.hpp"

namespace ptsb::flow {

inline constexpr std::size_t psb_size = 16;
// Reading this many bytes is enough for a whole PSB+.
inline constexpr std::size_t most_psb_header_size = 256;

// The offset of the first PSB that starts at or after `from`, or the size if there is none.
std::size_t find_psb(Bytes trace, std::size_t from);

bool starts_with_psb(Bytes trace);

}  // namespace ptsb::flow
