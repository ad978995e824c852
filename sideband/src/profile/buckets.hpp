// Groups numbers that differ by less than 1%.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace ptsb::profiles {

// The least number of its group: the one with the same top `bits`.
constexpr std::uint64_t bucket_of(std::uint64_t number, unsigned bits = 8) {
  const unsigned dropped = std::max(static_cast<unsigned>(std::bit_width(number)), bits) - bits;
  return number >> dropped << dropped;
}

}  // namespace ptsb::profiles
