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
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(4 * slots_.size()))) {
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
    node = analyse(section, position,
                   section.read(position, most_instructions * ZYDIS_MAX_INSTRUCTION_LENGTH),
                   most_instructions);
    if (node != nullptr) section.add(position, node);
  }
  return node;
}

BlockNode* BlockCache::straddling(const Section& section, std::uint64_t position, Bytes rest) {
  const Bytes start = section.read(position, ZYDIS_MAX_INSTRUCTION_LENGTH);
  if (start.size() >= ZYDIS_MAX_INSTRUCTION_LENGTH) return nullptr;
  rest = rest.first(std::min<std::size_t>(rest.size(), ZYDIS_MAX_INSTRUCTION_LENGTH));
  std::vector<std::uint8_t> bytes(start.size() + rest.size());
  std::copy(rest.begin(), rest.end(), std::copy(start.begin(), start.end(), bytes.begin()));
  const auto [entry, fresh] = straddling_.try_emplace({&section, position, std::move(bytes)});
  if (fresh) entry->second = analyse(section, position, std::get<2>(entry->first), 1);
  return entry->second;
}

const BlockNode* BlockCache::prefix(const BlockNode& node, std::uint64_t size) {
  static_assert(most_instructions * ZYDIS_MAX_INSTRUCTION_LENGTH < 1 << 12);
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
  const ZydisDecoder decoder = decoder_for(section.mode);
  BlockNode node{{.file = &section.file,
                  .offset = section.offset + position,
                  .bytes = bytes.data(),
                  .mode = section.mode}};
  std::array<std::uint8_t, most_instructions> lengths;
  std::int64_t displacement = 0;
  while (node.count < most && node.ending == Ending::none && !node.is_ptwrite) {
    ZydisDecodedInstruction instruction;
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, nullptr, bytes.data() + node.size,
                                                    bytes.size() - node.size, &instruction))) {
      break;
    }
    lengths[node.count++] = instruction.length;
    node.size = static_cast<std::uint16_t>(node.size + instruction.length);
    node.ending = ending_of(instruction);
    node.is_ptwrite = instruction.mnemonic == ZYDIS_MNEMONIC_PTWRITE;
    node.enters_guest = instruction.mnemonic == ZYDIS_MNEMONIC_VMLAUNCH ||
                        instruction.mnemonic == ZYDIS_MNEMONIC_VMRESUME;
    node.is_transactional = node.is_transactional ||
                            instruction.mnemonic == ZYDIS_MNEMONIC_XBEGIN ||
                            instruction.mnemonic == ZYDIS_MNEMONIC_XEND;
    node.misread_by_libipt = node.misread_by_libipt || libipt_misreads(instruction);
    if (node.ending != Ending::none && instruction.raw.imm[0].is_relative != 0) {
      displacement = instruction.raw.imm[0].value.s;
    }
  }
  if (node.count == 0) return nullptr;
  node.distances[0] = node.distances[1] = static_cast<std::int32_t>(node.size + displacement);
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
