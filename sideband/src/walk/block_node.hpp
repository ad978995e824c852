// A basic block as the walkers see it.
#pragma once

#include <atomic>

#include "sideband/items.hpp"

namespace ptsb::flow {

inline Address moved(Address address, std::int32_t distance) {
  return address + static_cast<std::uint64_t>(std::int64_t{distance});
}

// Names a node in SharedBlocks in half the room of a pointer. 0 is none.
enum class BlockNumber : std::uint32_t {};

// It fills one cache line. Only its links change once other jobs can find it.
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
  std::int32_t displacement = 0;  // from its end to the target of its direct branch
  BlockNumber next_in_line{};     // see Section::line_of()
  // The blocks at its end and at its target, once they have been looked up. With a `tnt_needed` of
  // 0 both are its target. A link never leaves its section, so it is valid in every address space.
  std::atomic<BlockNode*> links[2] = {};

  // Nodes lie in the order in which flow first reached them, so these are likely to come soon.
  [[gnu::always_inline]] void prefetch_neighbours() const {
    __builtin_prefetch(this + 2);
    __builtin_prefetch(this + 3);
  }
  // Whether it pushes on the return stack. The processor does not for a call to the next
  // instruction, which only serves to read the IP.
  [[nodiscard]] bool pushes() const {
    return ending == Ending::indirect_call || (ending == Ending::call && displacement != 0);
  }
  [[nodiscard]] bool is_direct() const {
    return ending == Ending::none || ending == Ending::jump || ending == Ending::call;
  }
  [[nodiscard]] Address end(Address begin) const { return begin + size; }
  // The target, if the instruction pointer had no limit.
  [[nodiscard]] Address unwrapped_target(Address begin) const {
    return moved(end(begin), displacement);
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

// A block in one address space. All blocks that it is linked to have the same `base`.
struct PlacedBlock {
  BlockNode* node;
  std::uint64_t base;  // where the start of its file would lie

  [[nodiscard]] Address address() const { return Address{base + node->offset}; }
};

}  // namespace ptsb::flow
