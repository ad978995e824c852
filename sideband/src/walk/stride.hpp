// A short form of the runs of one superblock, from which its edges can be counted.
#pragma once

#include <array>

#include "walk/block_node.hpp"

namespace ptsb::flow {

// The way that flow takes from a block on.
class Turns {
 public:
  static constexpr unsigned most_blocks = 0xff, most_bits = 24;

  Turns() = default;
  // `tnt` has the oldest bit at the top, and zeros after the last.
  Turns(std::uint64_t tnt, unsigned blocks)
      : packed_(static_cast<std::uint32_t>(tnt >> 32) | blocks) {}

  [[nodiscard]] std::uint32_t tnt() const { return packed_ & ~most_blocks; }
  [[nodiscard]] unsigned blocks() const { return packed_ & most_blocks; }
  [[nodiscard]] std::uint32_t packed() const { return packed_; }

 private:
  std::uint32_t packed_;
};

struct Stride {
  const BlockNode* first;
  Turns turns;
};

// Calls visit(from, to) for each of a stride's edges but the last, and returns its last block.
const BlockNode* follow(Stride stride, const auto& visit) {
  std::array<const BlockNode*, 8> callers{};
  std::size_t depth = 0;
  const BlockNode* node = stride.first;
  std::uint32_t tnt = stride.turns.tnt();
  for (unsigned blocks = stride.turns.blocks(); blocks > 1; --blocks) {
    const bool returns = node->ending == Ending::ret;
    if (node->pushes()) callers[depth++] = node;
    const bool taken = node->is_direct() || (!returns && tnt >> 31 != 0);
    const BlockNode* const next =
        (returns ? callers[--depth] : node)->links[taken].load(std::memory_order_acquire);
    if (!node->is_direct()) tnt <<= 1;
    visit(*node, *next);
    node = next;
  }
  return node;
}

}  // namespace ptsb::flow
