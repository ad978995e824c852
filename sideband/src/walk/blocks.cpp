#include "walk/blocks.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <new>
#include <utility>

#include "walk/instructions.hpp"

namespace ptsb::flow {
namespace {

constexpr std::size_t most_instructions = 255;

}  // namespace

void Section::add(std::uint64_t position, BlockNode* node) {
  if (2 * ++used_ > slots_.size()) {
    used_ = 1;
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (slot.node != nullptr) add(slot.position, slot.node);
    }
  }
  std::size_t slot = first_slot(position);
  while (slots_[slot].node != nullptr) slot = (slot + 1) & (slots_.size() - 1);
  slots_[slot] = {position, node};
}

Section& BlockCache::section(const CodeFile& file, std::uint64_t offset, std::uint64_t size,
                             Mode mode) {
  return sections_.try_emplace({&file, offset, size, mode}, file, offset, size, mode).first->second;
}

BlockNode* BlockCache::block(Section& section, std::uint64_t position) {
  BlockNode* node = section.find(position);
  if (node == nullptr) {
    node =
        analyse(section, position, section.read(position, most_instructions * longest_instruction),
                most_instructions);
    if (node != nullptr) section.add(position, node);
  }
  return node;
}

BlockNode* BlockCache::straddling(const Section& section, std::uint64_t position, Bytes rest) {
  const Bytes start = section.read(position, longest_instruction);
  if (start.size() >= longest_instruction) return nullptr;
  rest = rest.first(std::min(rest.size(), longest_instruction));
  std::vector<std::uint8_t> bytes(start.size() + rest.size());
  std::copy(rest.begin(), rest.end(), std::copy(start.begin(), start.end(), bytes.begin()));
  const auto [entry, fresh] = straddling_.try_emplace({&section, position, std::move(bytes)});
  if (fresh) entry->second = analyse(section, position, std::get<2>(entry->first), 1);
  return entry->second;
}

const BlockNode* BlockCache::prefix(const BlockNode& node, std::uint64_t size) {
  static_assert(most_instructions * longest_instruction < 1 << 12);
  const auto [entry, fresh] =
      prefixes_.try_emplace(std::bit_cast<std::uintptr_t>(&node) / alignof(BlockNode) << 12 | size);
  if (fresh) {
    BlockNode start{
        {node.file, node.offset, node.bytes, node.lengths, 0, 0, Ending::none, node.mode}};
    while (start.size < size) {
      start.size = static_cast<std::uint16_t>(start.size + node.lengths[start.count++]);
    }
    start.distances[0] = start.distances[1] = start.size;
    if (start.size == size) entry->second = store(start);
  }
  return entry->second;
}

BlockNode* BlockCache::analyse(const Section& section, std::uint64_t position, Bytes bytes,
                               std::size_t most) {
  std::array<std::uint8_t, most_instructions> lengths;
  const StraightCode code =
      decode_straight_code(bytes, section.mode, std::span(lengths).first(most));
  if (code.count == 0) return nullptr;
  BlockNode node{{.file = &section.file,
                  .offset = section.offset + position,
                  .bytes = bytes.data(),
                  .count = static_cast<std::uint16_t>(code.count),
                  .size = static_cast<std::uint16_t>(code.size),
                  .ending = code.ending,
                  .mode = section.mode}};
  node.is_ptwrite = (code.traits & trait::ptwrite) != 0;
  node.writes_cr3 = (code.traits & trait::writes_cr3) != 0;
  node.enters_guest = (code.traits & trait::enters_guest) != 0;
  node.is_transactional = (code.traits & trait::transactional) != 0;
  node.is_software_interrupt = (code.traits & trait::software_interrupt) != 0;
  node.has_16_bit_target = (code.traits & trait::has_16_bit_target) != 0;
  node.misread_by_libipt = (code.traits & trait::misread_by_libipt) != 0;
  node.distances[0] = node.distances[1] =
      static_cast<std::int32_t>(std::int64_t{node.size} + code.displacement);
  if (node.ending == Ending::conditional) {
    node.distances[0] = node.size;
    node.tnt_needed = 1;
  } else if (node.is_direct() && !node.pushes()) {
    node.tnt_needed = 0;
  }
  auto* kept = static_cast<std::uint8_t*>(lengths_.allocate(node.count, 1));
  std::copy_n(lengths.begin(), node.count, kept);
  node.lengths = kept;
  return store(node);
}

BlockNode* BlockCache::store(const BlockNode& node) {
  static_assert(sizeof(BlockNode) == 64, "a node fills one cache line");
  return new (nodes_.allocate(sizeof(BlockNode), alignof(BlockNode))) BlockNode(node);
}

}  // namespace ptsb::flow
