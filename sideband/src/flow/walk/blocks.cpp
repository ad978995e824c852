#include "flow/walk/blocks.hpp"

#include <Zydis/Zydis.h>

#include <algorithm>
#include <array>
#include <bit>
#include <new>
#include <utility>

namespace ptsb::flow {
namespace {

constexpr std::size_t most_instructions = 255;

ZydisDecoder make_decoder(Mode mode) {
  ZydisDecoder decoder;
  if (mode == Mode::bits64) {
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  } else if (mode == Mode::bits32) {
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32);
  } else {
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_16, ZYDIS_STACK_WIDTH_16);
  }
  return decoder;
}

Ending ending_of(const ZydisDecodedInstruction& instruction) {
  const bool far = instruction.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
  const bool direct = instruction.raw.imm[0].is_relative != 0;
  switch (instruction.mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
      return far ? Ending::far_call : direct ? Ending::call : Ending::indirect_call;
    case ZYDIS_MNEMONIC_JMP:
      return far ? Ending::far_jump : direct ? Ending::jump : Ending::indirect_jump;
    case ZYDIS_MNEMONIC_RET:
      return far ? Ending::far_return : Ending::ret;
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_INT:
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_VMCALL:
      return Ending::far_call;
    case ZYDIS_MNEMONIC_SYSRET:
    case ZYDIS_MNEMONIC_SYSEXIT:
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_UIRET:
    case ZYDIS_MNEMONIC_VMLAUNCH:
    case ZYDIS_MNEMONIC_VMRESUME:
      return Ending::far_return;
    case ZYDIS_MNEMONIC_XBEGIN:  // its target is reached only by an abort, which is an event
      return Ending::none;
    default:
      return direct && instruction.meta.category == ZYDIS_CATEGORY_COND_BR ? Ending::conditional
                                                                           : Ending::none;
  }
}

}  // namespace

void Section::add(std::uint64_t position, Node* node) {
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

Node* BlockCache::block(Section& section, std::uint64_t position) {
  Node* node = section.find(position);
  if (node == nullptr) {
    node = analyse(section, position, section.bytes.subspan(position), most_instructions);
    if (node != nullptr) section.add(position, node);
  }
  return node;
}

Node* BlockCache::straddling(const Section& section, std::uint64_t position, Bytes rest) {
  const Bytes start = section.bytes.subspan(position);
  if (start.size() >= ZYDIS_MAX_INSTRUCTION_LENGTH) return nullptr;
  rest = rest.first(std::min<std::size_t>(rest.size(), ZYDIS_MAX_INSTRUCTION_LENGTH));
  std::vector<std::uint8_t> bytes(start.size() + rest.size());
  std::copy(rest.begin(), rest.end(), std::copy(start.begin(), start.end(), bytes.begin()));
  const auto [entry, fresh] = straddling_.try_emplace({&section, position, std::move(bytes)});
  if (fresh) entry->second = analyse(section, position, std::get<2>(entry->first), 1);
  return entry->second;
}

const Node* BlockCache::prefix(const Node& node, std::uint64_t size) {
  static_assert(most_instructions * ZYDIS_MAX_INSTRUCTION_LENGTH < 1 << 12);
  const auto [entry, fresh] =
      prefixes_.try_emplace(std::bit_cast<std::uintptr_t>(&node) / alignof(Node) << 12 | size);
  if (fresh) {
    Node part{{node.file, node.offset, node.bytes, node.lengths, 0, 0, Ending::none, node.mode}};
    while (part.size < size) {
      part.size = static_cast<std::uint16_t>(part.size + node.lengths[part.count++]);
    }
    part.distances[0] = part.distances[1] = part.size;
    if (part.size == size) entry->second = store(part);
  }
  return entry->second;
}

Node* BlockCache::analyse(const Section& section, std::uint64_t position, Bytes bytes,
                          std::size_t most) {
  const ZydisDecoder decoder = make_decoder(section.mode);
  Node node{{.file = &section.file,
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
    const bool enters_guest = instruction.mnemonic == ZYDIS_MNEMONIC_VMLAUNCH ||
                              instruction.mnemonic == ZYDIS_MNEMONIC_VMRESUME;
    lengths[node.count++] = instruction.length;
    node.size = static_cast<std::uint16_t>(node.size + instruction.length);
    node.ending = ending_of(instruction);
    node.is_ptwrite = instruction.mnemonic == ZYDIS_MNEMONIC_PTWRITE;
    node.enters_guest = enters_guest;
    if (node.ending != Ending::none && instruction.raw.imm[0].is_relative != 0) {
      displacement = instruction.raw.imm[0].value.s;
    }
  }
  if (node.count == 0) return nullptr;
  node.distances[0] = node.distances[1] = static_cast<std::int32_t>(node.size + displacement);
  if (node.ending == Ending::conditional) {
    node.distances[0] = node.size;
    node.bits_needed = 1;
  } else if (node.is_direct() && !node.pushes()) {
    node.bits_needed = 0;
  }
  auto* kept = static_cast<std::uint8_t*>(lengths_.allocate(node.count, 1));
  std::copy_n(lengths.begin(), node.count, kept);
  node.lengths = kept;
  return store(node);
}

Node* BlockCache::store(const Node& node) {
  static_assert(sizeof(Node) == 64, "a node fills one cache line");
  return new (nodes_.allocate(sizeof(Node), alignof(Node))) Node(node);
}

}  // namespace ptsb::flow
