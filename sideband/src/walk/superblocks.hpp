// Speeds up a walk that only counts instructions. Following links costs the latency of a load for
// each block, and often a mispredicted branch for each call. A superblock takes about ten blocks in
// one step, with the calls and returns among them.
#pragma once

#include <array>
#include <bit>
#include <utility>

#include "walk/code_view.hpp"
#include "walk/table.hpp"

namespace ptsb::flow {

// The TNT bits that a superblock may use, in 23 bits.
class NextBits {
 public:
  static constexpr unsigned most = 21;

  // `tnt` has the oldest in its top bit. `then_tip`: a TIP comes right after them, so flow goes on
  // to the branch that takes it.
  NextBits(std::uint64_t tnt, unsigned count, bool then_tip)
      : packed_(((tnt >> 1 | 1ULL << 63) >> (63 - count)) * 2 + then_tip) {}

  [[nodiscard]] unsigned count() const {
    return static_cast<unsigned>(std::bit_width(packed_)) - 2;
  }
  [[nodiscard]] std::uint64_t tnt() const { return packed_ << 1 << (62 - count()); }
  [[nodiscard]] bool then_tip() const { return (packed_ & 1) != 0; }
  [[nodiscard]] std::uint64_t packed() const { return packed_; }

 private:
  std::uint64_t packed_;
};

// Blocks that run in a row. It follows only links, so like them it holds in every address space.
// Its distances count from the start of its first block.
struct alignas(64) Superblock {
  static constexpr unsigned most_blocks = 64, most_calls = 4;

  // How flow goes on from the last block.
  enum class Exit : std::uint8_t {
    linked,     // to `next`
    ret,        // by the return stack or by a TIP
    tip,        // by a TIP
    taken,      // to its target, which has no link
    not_taken,  // to its end, which has no link
    mismatch,   // it needs a TNT bit, and a TIP comes next
  };

  // Fills in all but `key`. `first` is at `address`. A block at `watched` can only be the first.
  void build(CodeCursor& code, BlockNode& first, Address address, NextBits bits, Address watched);

  std::uint64_t key = 0;
  BlockNode* next = nullptr;  // null unless it is linked
  const BlockNode* last = nullptr;
  std::int32_t last_distance = 0, exit_distance = 0;  // that of `next`, or else of `last`
  std::array<std::int32_t, most_calls> returns{};     // of its calls that have not returned
  std::uint16_t instructions = 0;
  std::uint8_t blocks = 0, tnt_used = 0;
  std::uint8_t calls = 0, deepest = 0;  // open at its end, and at most
  Exit exit = Exit::linked;
  // The walker writes its first run. It starts at the watched address, or uses no packet and so
  // may be in an endless loop, which is checked whenever the runs need more room.
  bool is_marked = false;
};

// Each job has its own.
class SuperblockCache {
 public:
  SuperblockCache() { resize(least_log2_size); }

  // False for a while if too many have had to be built. That is so for code that runs once, and
  // where branches go either way at random.
  [[nodiscard]] bool pays() const { return rests_for_ == 0; }
  // Call this after each walk that only counts, with or without superblocks.
  void count(std::uint64_t instructions);

  // Valid until the next call.
  const Superblock& at(CodeCursor& code, BlockNode& first, Address address, NextBits bits) {
    const std::uint64_t key = std::bit_cast<std::uintptr_t>(&first) << 17 | bits.packed();
    static_assert(alignof(BlockNode) << 17 == 4 << NextBits::most, "the bits fit below a pointer");
    const Superblock& known = slot_of(key);
    if (known.key == key) [[likely]]
      return known;
    return add(key, code, first, address, bits);
  }

  // Makes the block at this address of the kernel begin every superblock that it is in, so that
  // even a walk that only counts gives its runs.
  void watch(Address address) {
    if (std::exchange(watched_, address) != address) resize(64 - shift_);
  }
  [[nodiscard]] Address watched() const { return watched_; }

 private:
  // It starts small, since a recording can have thousands of short traces with a walker each.
  static constexpr unsigned least_log2_size = 6, most_log2_size = 15;

  [[nodiscard]] Superblock& slot_of(std::uint64_t key) const {
    return superblocks_.data()[key * 0x9e3779b97f4a7c15 >> shift_];
  }
  const Superblock& add(std::uint64_t key, CodeCursor& code, BlockNode& first, Address address,
                        NextBits bits);
  void resize(unsigned log2_size);

  unsigned shift_ = 0;
  Table<Superblock> superblocks_;
  std::uint64_t added_ = 0;                              // since it last grew
  std::uint64_t taken_ = 0, built_ = 0, rests_for_ = 0;  // instructions
  Address watched_{};
};

}  // namespace ptsb::flow
