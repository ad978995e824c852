#include "walk/walk.hpp"

#include <new>
#include <utility>

namespace ptsb::flow {

bool Walk::leads_into_cycle(Address address) const {
  for (CycleDetector watch; !watch.repeats(address);) {
    const BlockNode* node = code.block_at(address);
    if (node == nullptr || !node->is_direct()) return false;
    address = node->target(address);
  }
  return true;
}

std::uint64_t instructions_in(std::span<const Run> runs) {
  std::uint64_t count = 0;
  for (const Run& run : runs) count += run.block->count;
  return count;
}

bool RunBuffer::grow() {
  if (size >= limit) {
    has_overflowed = true;
    return false;
  }
  const std::size_t capacity = size + size / 2 + room;
  void* grown = std::realloc(data(), capacity * sizeof(Run));
  if (grown == nullptr) throw std::bad_alloc();
  std::ignore = runs_.release();
  runs_.reset(static_cast<Run*>(grown));
  capacity_ = capacity;
  return true;
}

}  // namespace ptsb::flow
