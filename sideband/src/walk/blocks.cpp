#include "walk/blocks.hpp"

#include <algorithm>
#include <array>
#include <new>
#include <utility>

#include "walk/instructions.hpp"

namespace ptsb::flow {
namespace {

constexpr std::size_t most_instructions = 255;

}  // namespace

BlockNode* BlockCache::find(BlockNumber first, std::uint64_t offset) const {
  for (BlockNumber number = first; number != BlockNumber{};) {
    BlockNode* const node = shared_.node(number);
    if (node->offset == offset) return node;
    number = node->next_in_line;
  }
  return nullptr;
}

BlockNode* BlockCache::block(Section& section, std::uint64_t position) {
  std::atomic<BlockNumber>& line = section.line_of(position, arena_.memory);
  BlockNumber first = line.load(std::memory_order_acquire), made{};
  for (;;) {
    if (BlockNode* const known = find(first, section.offset + position)) return known;
    if (made == BlockNumber{}) {
      made = analyse(section, position,
                     section.read(position, most_instructions * Block::longest_instruction),
                     most_instructions);
      if (made == BlockNumber{}) return nullptr;
    }
    BlockNode* const node = shared_.node(made);
    node->next_in_line = first;
    if (line.compare_exchange_strong(first, made)) return node;
  }
}

BlockNode* BlockCache::straddling(const Section& section, std::uint64_t position, Bytes rest) {
  const Bytes start = section.read(position, Block::longest_instruction);
  if (start.size() >= Block::longest_instruction) return nullptr;
  rest = rest.first(std::min(rest.size(), Block::longest_instruction));
  std::vector<std::uint8_t> bytes(start.size() + rest.size());
  std::copy(rest.begin(), rest.end(), std::copy(start.begin(), start.end(), bytes.begin()));
  const auto [entry, fresh] = straddling_.try_emplace({&section, position, std::move(bytes)});
  if (!fresh) return entry->second;
  const BlockNumber made = analyse(section, position, std::get<2>(entry->first), 1);
  return entry->second = made != BlockNumber{} ? shared_.node(made) : nullptr;
}

const BlockNode* BlockCache::prefix(const BlockNode& node, std::uint64_t size) {
  return prefixes_.get(&node, Address{size}, [&]() -> const BlockNode* {
    Block start{node.file, node.offset, node.bytes, node.lengths, 0, 0, Ending::none, node.mode};
    while (start.size < size) {
      start.size = static_cast<std::uint16_t>(start.size + node.lengths[start.count++]);
    }
    return start.size == size ? new (shared_.node(arena_.new_node())) BlockNode{start} : nullptr;
  });
}

BlockNumber BlockCache::analyse(const Section& section, std::uint64_t position, Bytes bytes,
                                std::size_t most) {
  std::array<std::uint8_t, most_instructions> lengths;
  const StraightCode code =
      decode_straight_code(bytes, section.mode, std::span(lengths).first(most));
  if (code.count == 0) return {};
  auto* kept = static_cast<std::uint8_t*>(arena_.memory.allocate(code.count, 1));
  std::copy_n(lengths.begin(), code.count, kept);
  const BlockNumber number = arena_.new_node();
  static_assert(sizeof(BlockNode) == 64, "a node fills one cache line");
  BlockNode& node = *new (shared_.node(number)) BlockNode;
  node.file = &section.file;
  node.offset = section.offset + position;
  node.bytes = bytes.data();
  node.lengths = kept;
  node.count = static_cast<std::uint16_t>(code.count);
  node.size = static_cast<std::uint16_t>(code.size);
  node.ending = code.ending;
  node.mode = section.mode;
  node.displacement = code.displacement;
  node.is_ptwrite = (code.traits & trait::ptwrite) != 0;
  node.writes_cr3 = (code.traits & trait::writes_cr3) != 0;
  node.enters_guest = (code.traits & trait::enters_guest) != 0;
  node.is_transactional = (code.traits & trait::transactional) != 0;
  node.is_software_interrupt = (code.traits & trait::software_interrupt) != 0;
  node.has_16_bit_target = (code.traits & trait::has_16_bit_target) != 0;
  node.misread_by_libipt = (code.traits & trait::misread_by_libipt) != 0;
  if (node.ending == Ending::conditional) node.tnt_needed = 1;
  if (node.is_direct() && !node.pushes()) node.tnt_needed = 0;
  return number;
}

}  // namespace ptsb::flow
