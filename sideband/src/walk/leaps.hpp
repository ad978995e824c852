// Where a block leads under the next few bits, for a walk that only counts.
#pragma once

#include <algorithm>
#include <bit>
#include <vector>

#include "walk/blocks.hpp"

namespace ptsb::flow {

// A chase of links is bound by the latency of one load for each block. A leap takes several blocks
// in one load. It follows only links, so it too holds in every address space.
class Leaps {
 public:
  static constexpr unsigned most_bits = 6;

  struct Leap {
    std::uint64_t key = 0;
    Node* to = nullptr;
    std::int64_t distance = 0;
    std::uint32_t instructions = 0;
    std::uint32_t bits_used = 0;  // fewer than were given if it stops at a block that is not plain
  };

  // `bits` has the oldest of `count` on top.
  const Leap& from(Node& node, std::uint64_t bits, unsigned count) {
    const std::uint64_t pattern = (bits >> 1 | 1ULL << 63) >> (63 - count);
    const std::uint64_t key = std::bit_cast<std::uintptr_t>(&node) << 3 | pattern;
    static_assert(alignof(Node) << 3 > 1 << most_bits, "the pattern fits below the address");
    Leap& leap = leaps_[key * 0x9e3779b97f4a7c15 >> (64 - table_bits)];
    if (leap.key != key) [[unlikely]]
      leap = work_out(key, node, bits, count);
    return leap;
  }

 private:
  static constexpr unsigned table_bits = 12;
  static constexpr unsigned most_blocks = 64;

  static Leap work_out(std::uint64_t key, Node& node, std::uint64_t bits, unsigned count) {
    Leap leap{key, &node};
    for (unsigned blocks = 0; blocks < most_blocks; ++blocks) {
      const Node& at = *leap.to;
      if (at.bits_needed > std::min(count - leap.bits_used, 1U)) break;
      const std::uint64_t taken = bits << leap.bits_used >> 63;
      if (at.links[taken] == nullptr) {
        leap.key = 0;  // next time it will go further
        break;
      }
      leap.to = at.links[taken];
      leap.distance += at.distances[taken];
      leap.instructions += at.count;
      leap.bits_used += at.bits_needed;
      if (count != 0 && leap.bits_used == count) break;
    }
    return leap;
  }

  std::vector<Leap> leaps_ = std::vector<Leap>(1 << table_bits);
};

}  // namespace ptsb::flow
