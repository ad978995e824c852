// Speeds up a walk that only counts instructions. It caches which block a given block leads to
// under the next six TNT bits.
#pragma once

#include <algorithm>
#include <bit>
#include <vector>

#include "walk/blocks.hpp"

namespace ptsb::flow {

// Following links costs the latency of one load for each block, while an entry here skips several
// blocks in one load. Entries follow only links, so they too are valid in every address space.
class TntTable {
 public:
  static constexpr unsigned most_tnt = 6;

  struct Entry {
    std::uint64_t key = 0;
    BlockNode* to = nullptr;
    std::int64_t distance = 0;
    std::uint32_t instructions = 0;
    std::uint32_t tnt_used = 0;  // fewer than were given if a block needs the return stack or a TIP
  };

  // `tnt` holds `count` TNT bits, the oldest in its top bit.
  const Entry& from(BlockNode& node, std::uint64_t tnt, unsigned count) {
    const std::uint64_t pattern = (tnt >> 1 | 1ULL << 63) >> (63 - count);
    const std::uint64_t key = std::bit_cast<std::uintptr_t>(&node) << 3 | pattern;
    static_assert(alignof(BlockNode) << 3 > 1 << most_tnt, "the pattern fits below the address");
    Entry& entry = entries_[key * 0x9e3779b97f4a7c15 >> (64 - log2_entries)];
    if (entry.key != key) [[unlikely]]
      entry = compute(key, node, tnt, count);
    return entry;
  }

 private:
  static constexpr unsigned log2_entries = 12;
  static constexpr unsigned most_blocks = 64;

  static Entry compute(std::uint64_t key, BlockNode& node, std::uint64_t tnt, unsigned count) {
    Entry entry{key, &node};
    for (unsigned blocks = 0; blocks < most_blocks; ++blocks) {
      const BlockNode& at = *entry.to;
      if (at.tnt_needed > std::min(count - entry.tnt_used, 1U)) break;
      const std::uint64_t taken = tnt << entry.tnt_used >> 63;
      if (at.links[taken] == nullptr) {
        entry.key = 0;  // not cached: with the link, it will get further next time
        break;
      }
      entry.to = at.links[taken];
      entry.distance += at.distances[taken];
      entry.instructions += at.count;
      entry.tnt_used += at.tnt_needed;
      if (count != 0 && entry.tnt_used == count) break;
    }
    return entry;
  }

  std::vector<Entry> entries_ = std::vector<Entry>(1 << log2_entries);
};

}  // namespace ptsb::flow
