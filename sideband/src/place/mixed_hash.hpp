// The hash by which placement compares walks.
#pragma once

#include <cstdint>

namespace ptsb::flow {

constexpr std::uint64_t mixed(std::uint64_t hash, std::uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15;
  return hash ^ (hash >> 29);
}

}  // namespace ptsb::flow
