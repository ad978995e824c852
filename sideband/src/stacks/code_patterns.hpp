// What call stacks can learn only from the instructions themselves.
#pragma once

#include "sideband/symbols.hpp"

namespace ptsb::stacks {

// Whether a function gives the thread another stack, as those of coroutines and longjmp do.
enum class Switching : std::uint8_t {
  none,
  with_calls,  // it may only borrow that stack for a call
  leaf,        // it makes no call, so it has no other purpose
};

// `size` is 0 if it is not known.
Switching switching_of(const CodePoint& start, std::uint64_t size, Mode mode);
// Whether the bytes before it can be a call.
bool follows_call(const CodePoint& point);
// For a block in the PLT: whether it hands over to the dynamic linker.
bool starts_lazy_binding(const Block& block);

}  // namespace ptsb::stacks
