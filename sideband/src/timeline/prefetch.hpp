#pragma once

#include <cstddef>

namespace ptsb::flow {

// Has the processor load all of an object that will soon be read. g++ drops a call of a function
// that only prefetches, so such a function must be inlined.
template <class T>
[[gnu::always_inline]] inline void prefetch(const T* object) {
  constexpr std::size_t cache_line = 64;
#pragma GCC unroll 8
  for (std::size_t at = 0; at < sizeof(T); at += cache_line)
    __builtin_prefetch(reinterpret_cast<const char*>(object) + at);
}

}  // namespace ptsb::flow
