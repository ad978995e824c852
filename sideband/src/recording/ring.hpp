// Reads a ring that the processor overwrites.
#pragma once

#include "sideband/items.hpp"

namespace ptsb::flow {

// The head is only a position, so the bytes must tell: until it wraps, a ring starts with a PSB and
// has only zeros from the head on. `head` is at most the ring's size.
bool has_wrapped(Bytes ring, std::uint64_t head);

}  // namespace ptsb::flow
