#include "walk/superblocks.hpp"

#include <algorithm>
#include <memory>
#include <utility>

namespace ptsb::flow {

void Superblock::build(CodeCursor& code, PlacedBlock first, NextBits bits, Address watched) {
  const std::uint64_t watched_offset = raw(watched) - first.base;
  const auto linked = [&](BlockNode* from, bool taken) {
    return code.linked(*from, Address{first.base + from->offset}, taken);
  };
  const unsigned tnt_count = bits.count(), stop_at = tnt_count == NextBits::most ? 0 : ~0U;
  std::uint64_t tnt = bits.tnt();
  unsigned left = tnt_count, count = 0, depth = 0, peak = 0, sum = 0;
  BlockNode* node = first.node;
  pops = meets_obstacle;
  takes_tip = false;

  while (node->offset != watched_offset) {
    node->prefetch_neighbours();
    BlockNode* to = nullptr;
    unsigned needed = node->tnt_needed;
    if (needed <= std::min(left, 1U)) {
      // Nothing here branches on a TNT bit, or on whether a jump has a condition.
      to = linked(node, tnt >> 63 != 0);
      if (to == nullptr) break;
    } else if (node->ending == Ending::conditional) {
      break;
    } else if (node->ending == Ending::ret) {
      needed = std::min(left, 1U);
      if (needed > tnt >> 63) break;
      takes_tip = needed == 0;
      if (takes_tip || depth == 0) pops = depth == 0;
      if (depth != 0) to = returns[--depth];
    } else {
      needed = 0;
      if (node->is_direct() && (to = linked(node, true)) == nullptr) break;
      if (node->pushes()) {
        if ((returns[depth] = linked(node, false)) == nullptr) break;
        peak = std::max(peak, ++depth);
      }
      takes_tip = to == nullptr;
      if (takes_tip) pops = 0;
    }
    ++count;
    sum += node->count;
    tnt <<= needed;
    left -= needed;
    node = takes_tip ? nullptr : to;
    if (node == nullptr) break;
    if (count == most_blocks || left == stop_at || depth == most_calls) {
      pops = left == tnt_count ? makes_no_progress : 0;
      break;
    }
  }
  next = node;
  instructions = static_cast<std::uint16_t>(sum);
  tnt_used = static_cast<std::uint8_t>(tnt_count - left);
  turns = {bits.tnt() & ~(~0ULL >> tnt_used), count};
  calls = static_cast<std::uint8_t>(depth);
  deepest = static_cast<std::uint8_t>(peak);
}

void SuperblockCache::add(CodeCursor& code, PlacedBlock first, NextBits bits) {
  if (size_ == most_size) clear();
  if (size_ == index_.size() / 2) make_room();
  Superblock& made = *new (superblocks_.data() + size_) Superblock;
  made.build(code, first, bits, watched_);
  made.key = key_of(first.node, bits);
  built_ += made.instructions;
  add_to_index(size_++);
}

void SuperblockCache::add_to_index(std::size_t number) {
  const std::uint64_t key = superblocks_.data()[number].key;
  finder_.entry_of(key) = {static_cast<SuperblockNumber>(number), Finder::tag_of(key)};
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

void SuperblockCache::clear() {
  std::ranges::fill(index_, Finder::Entry{});
  new (superblocks_.data()) Superblock;
  size_ = 1;
}

void SuperblockCache::make_room() {
  constexpr std::size_t growth = 16, prefetched = 3;
  const std::size_t room = std::max(least_size, growth * size_);
  Table<Superblock> superblocks(room + prefetched);
  std::uninitialized_copy_n(superblocks_.data(), size_, superblocks.data());
  index_.assign(2 * room, {});
  superblocks_ = std::move(superblocks);
  finder_.all_ = superblocks_.data();
  finder_.index_ = index_.data();
  finder_.mask_ = index_.size() - 1;
  if (size_ == 0) clear();
  for (std::size_t number = 1; number != size_; ++number) add_to_index(number);
}

}  // namespace ptsb::flow
