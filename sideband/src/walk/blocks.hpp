// Decodes code into basic blocks and caches them. Blocks are kept by file and offset, so they serve
// every process that maps the file, at any address.
#pragma once

#include <algorithm>
#include <map>
#include <memory_resource>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "sideband/items.hpp"

namespace ptsb::flow {

// A basic block with links to its successors. It fills one cache line, and holds all that the graph
// walker needs to get to the next block.
struct alignas(64) BlockNode : Block {
  static constexpr std::uint8_t needs_stack_or_tip = 2;

  // The TNT bits that its last instruction uses: 1 for a conditional branch, and 0 for one that
  // needs neither the trace nor the return stack.
  std::uint8_t tnt_needed = needs_stack_or_tip;
  bool is_ptwrite : 1 = false;
  bool writes_cr3 : 1 = false;  // it ends in MOV to CR3
  bool enters_guest : 1 = false;
  bool is_transactional : 1 = false;       // it begins or ends a transaction, which takes a packet
  bool is_software_interrupt : 1 = false;  // it ends in INT n, INT3 or INT1
  bool has_16_bit_target : 1 = false;      // its target depends on its address, so it gets no links
  bool misread_by_libipt : 1 = false;
  // The distance from the start of this block to the next, if the branch is not taken and if it is.
  // Both are the same for an unconditional branch. A distance that overflows gets no link.
  std::int32_t distances[2] = {};
  // Those two blocks, once they have been looked up. A link never leaves its section, so it is
  // valid in every address space.
  BlockNode* links[2] = {};

  // The distance from the end of the block to the target of its direct branch.
  [[nodiscard]] std::int32_t displacement() const {
    return static_cast<std::int32_t>(static_cast<std::uint32_t>(distances[1]) - size);
  }
  // Whether it pushes on the return stack. The processor does not for a call to the next
  // instruction, which only serves to read the IP.
  [[nodiscard]] bool pushes() const {
    return ending == Ending::indirect_call || (ending == Ending::call && displacement() != 0);
  }
  [[nodiscard]] bool is_direct() const {
    return ending == Ending::none || ending == Ending::jump || ending == Ending::call;
  }
  [[nodiscard]] Address end(Address begin) const { return begin + size; }
  // The target, if the instruction pointer had no limit.
  [[nodiscard]] Address unwrapped_target(Address begin) const {
    return end(begin) + static_cast<std::uint64_t>(std::int64_t{displacement()});
  }
  [[nodiscard]] Address target(Address begin) const {
    const Address sum = unwrapped_target(begin);
    if (mode == Mode::bits64) return sum;
    if (!has_16_bit_target) return Address{raw(sum) & 0xffff'ffff};
    // The trace does not give the base of CS. It is taken to be a multiple of 64 KiB in 16-bit
    // code, and 0 in 32-bit code.
    const std::uint64_t base = mode == Mode::bits16 ? raw(begin) & 0xffff'0000 : 0;
    return Address{base | (raw(sum) & 0xffff)};
  }
};

// A contiguous mapped range of one file, with an index of its blocks by their position in it.
class Section {
 public:
  Section(const CodeFile& file, std::uint64_t offset, std::uint64_t size, Mode mode)
      : file(file), offset(offset), bytes(file.bytes.subspan(offset, size)), mode(mode) {}

  [[nodiscard]] BlockNode* find(std::uint64_t position) const {
    for (std::size_t slot = first_slot(position);; slot = (slot + 1) & (slots_.size() - 1)) {
      const Slot& entry = slots_[slot];
      if (entry.position == position || entry.node == nullptr) return entry.node;
    }
  }
  void add(std::uint64_t position, BlockNode* node);
  // Gives fewer bytes at the end of the section.
  [[nodiscard]] Bytes read(std::uint64_t position, std::uint64_t size) const {
    return file.read(offset + position, std::min(size, bytes.size() - position));
  }

  const CodeFile& file;
  const std::uint64_t offset;
  const Bytes bytes;  // only its size is used; read() is safe if the file changes
  const Mode mode;

 private:
  struct Slot {
    std::uint64_t position = 0;
    BlockNode* node = nullptr;
  };

  // Blocks that lie close together share a cache line, as they are mostly found in a row.
  [[nodiscard]] std::size_t first_slot(std::uint64_t position) const {
    return (((position >> 8) * 0x9e3779b97f4a7c15 >> 40) + (position >> 4 & 15)) &
           (slots_.size() - 1);
  }

  // A hash table with open addressing: returns and indirect branches look here, and a probe touches
  // one cache line.
  std::vector<Slot> slots_ = std::vector<Slot>(8);
  std::size_t used_ = 0;
};

// Each job has its own. Other threads may read the Block part of its nodes.
class BlockCache {
 public:
  Section& section(const CodeFile& file, std::uint64_t offset, std::uint64_t size, Mode mode);

  // The block that starts at this position. Null if no whole instruction starts there.
  BlockNode* block(Section& section, std::uint64_t position);
  // A block of the one instruction that starts in a section's last bytes and ends in `rest`, or
  // null.
  BlockNode* straddling(const Section& section, std::uint64_t position, Bytes rest);
  // A block cut short after `size` bytes, as by an interrupt. Null if that is inside an
  // instruction.
  const BlockNode* prefix(const BlockNode& node, std::uint64_t size);

 private:
  BlockNode* analyse(const Section& section, std::uint64_t position, Bytes bytes, std::size_t most);
  BlockNode* store(const BlockNode& node);

  std::pmr::monotonic_buffer_resource nodes_, lengths_;
  std::map<std::tuple<const CodeFile*, std::uint64_t, std::uint64_t, Mode>, Section> sections_;
  std::map<std::tuple<const Section*, std::uint64_t, std::vector<std::uint8_t>>, BlockNode*>
      straddling_;
  std::unordered_map<std::uint64_t, const BlockNode*> prefixes_;
};

}  // namespace ptsb::flow
