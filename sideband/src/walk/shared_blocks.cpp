#include "walk/shared_blocks.hpp"

#include <algorithm>
#include <bit>
#include <new>

namespace ptsb::flow {
namespace {

constexpr unsigned line_bits = 5, leaf_bits = 6, level_bits = 7;

using Leaf = std::array<std::atomic<BlockNumber>, 1 << leaf_bits>;
using Level = std::array<std::atomic<void*>, 1 << level_bits>;

template <class Node>
Node& node_in(std::atomic<void*>& slot, std::pmr::memory_resource& memory) {
  void* node = slot.load(std::memory_order_acquire);
  if (node == nullptr) [[unlikely]] {
    void* const made = new (memory.allocate(sizeof(Node), alignof(Node))) Node{};
    if (slot.compare_exchange_strong(node, made)) node = made;
  }
  return *static_cast<Node*>(node);
}

}  // namespace

Section::Section(const CodeFile& file, std::uint64_t offset, std::uint64_t size, Mode mode)
    : file(file),
      offset(offset),
      bytes(file.bytes.subspan(offset, size)),
      mode(mode),
      levels_(
          (static_cast<unsigned>(std::bit_width(size >> line_bits >> leaf_bits)) + level_bits - 1) /
          level_bits) {}

std::atomic<BlockNumber>& Section::line_of(std::uint64_t position,
                                           std::pmr::memory_resource& memory) {
  const std::uint64_t line = position >> line_bits, leaf = line >> leaf_bits;
  std::atomic<void*>* slot = &root_;
  for (unsigned level = levels_; level-- != 0;) {
    slot = &node_in<Level>(*slot, memory)[(leaf >> level * level_bits) % (1 << level_bits)];
  }
  return node_in<Leaf>(*slot, memory)[line % (1 << leaf_bits)];
}

BlockNumber SharedBlocks::Arena::new_node() {
  if (next_ % nodes_in_chunk == 0) next_ = owner_.new_chunk();
  return BlockNumber{next_++};
}

std::uint32_t SharedBlocks::new_chunk() {
  const std::lock_guard lock(mutex_);
  if (chunks_used_ == most_chunks) throw std::bad_alloc();
  // Each job's first chunk may stay nearly empty.
  chunks_[chunks_used_] = Table<BlockNode>(nodes_in_chunk, chunks_used_ <= arenas_.size());
  return chunks_used_++ * nodes_in_chunk;
}

SharedBlocks::Arena& SharedBlocks::new_arena() {
  const std::lock_guard lock(mutex_);
  return arenas_.emplace_back(*this);
}

Section& SharedBlocks::section(const CodeFile& file, std::uint64_t offset, std::uint64_t size,
                               Mode mode) {
  const std::lock_guard lock(mutex_);
  return sections_.try_emplace({&file, offset, size, mode}, file, offset, size, mode).first->second;
}

}  // namespace ptsb::flow
