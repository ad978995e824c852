#include "walk/superblocks.hpp"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <utility>

namespace ptsb::flow {

void Superblock::build(CodeCursor& code, BlockNode& first, Address address, NextBits bits,
                       Address watched) {
  const std::uint64_t first_offset = first.offset;
  const auto distance_to = [&](const BlockNode* to) {
    return static_cast<std::int64_t>(to->offset - first_offset);
  };
  // Leaves room for the size of a block.
  const auto is_near = [](std::int64_t distance) { return std::abs(distance) < 1 << 30; };
  const auto watched_distance = static_cast<std::int64_t>(watched - address);
  const unsigned tnt_count = bits.count(), stop_at = bits.then_tip() ? ~0U : 0;
  std::uint64_t tnt = bits.tnt();
  unsigned left = tnt_count, count = 0, depth = 0, peak = 0, sum = 0;
  std::array<BlockNode*, most_calls> callers{};
  BlockNode* node = &first;
  next = nullptr;

  for (std::int32_t distance = 0;;) {
    ++count;
    sum += node->count;
    last = node;
    last_distance = exit_distance = distance;

    // Flow goes on along one link of this block, which for a return is the call. Nothing here
    // branches on a TNT bit, or on whether a jump has a condition.
    BlockNode* from = node;
    unsigned needed = node->tnt_needed;
    bool taken = (tnt >> 63) != 0;
    if (needed > std::min(left, 1U)) {
      if (node->ending == Ending::ret) {
        exit = Exit::ret;
        if (depth == 0 || left == 0 || (tnt >> 63) == 0) break;
        from = callers[depth - 1];
        if (code.linked(*from, address + (from->offset - first_offset), false) == nullptr) break;
        --depth;
        needed = 1;
        taken = false;
      } else {
        exit = node->ending == Ending::conditional ? Exit::mismatch : Exit::tip;
        if (node->pushes()) {
          callers[depth] = node;
          returns[depth++] = distance + node->size;
          peak = std::max(peak, depth);
        }
        if (!node->is_direct()) break;
        needed = 0;
        taken = true;
      }
    }
    tnt <<= needed;
    left -= needed;
    node = code.linked(*from, address + (from->offset - first_offset), taken);
    if (node == nullptr || (from == last && !is_near(distance_to(node)))) {
      exit = taken || needed == 0 ? Exit::taken : Exit::not_taken;
      break;
    }
    distance = static_cast<std::int32_t>(distance_to(node));
    if (count == most_blocks || left == stop_at || depth == most_calls ||
        distance == watched_distance) {
      exit = Exit::linked;
      next = node;
      exit_distance = distance;
      break;
    }
  }
  instructions = static_cast<std::uint16_t>(sum);
  blocks = static_cast<std::uint8_t>(count);
  tnt_used = static_cast<std::uint8_t>(tnt_count - left);
  calls = static_cast<std::uint8_t>(depth);
  deepest = static_cast<std::uint8_t>(peak);
  is_marked = address == watched || (tnt_used == 0 && exit != Exit::ret && exit != Exit::tip);
}

const Superblock& SuperblockCache::add(std::uint64_t key, CodeCursor& code, BlockNode& first,
                                       Address address, NextBits bits) {
  const unsigned log2_size = 64 - shift_;
  if (++added_ >> log2_size != 0 && log2_size < most_log2_size) resize(log2_size + 3);
  Superblock& made = slot_of(key);
  made.key = 0;  // in case reading the code throws
  made.build(code, first, address, bits, watched_);
  made.key = key;
  built_ += made.instructions;
  return made;
}

void SuperblockCache::count(std::uint64_t instructions) {
  constexpr std::uint64_t judged_at_once = 500'000, rest = 8 * judged_at_once;
  if (!pays()) {
    rests_for_ -= std::min(rests_for_, instructions);
  } else if ((taken_ += instructions) >= judged_at_once) {
    if (built_ > taken_ / 4 * 3) rests_for_ = rest;
    taken_ = built_ = 0;
  }
}

void SuperblockCache::resize(unsigned log2_size) {
  const std::size_t size = std::size_t{1} << log2_size;
  Table<Superblock> superblocks(size);
  std::uninitialized_default_construct_n(superblocks.data(), size);
  added_ = 0;
  superblocks_ = std::move(superblocks);
  shift_ = 64 - log2_size;
}

}  // namespace ptsb::flow
