// Following links costs the latency of a load for each block, and often a mispredicted branch for
// each call. A superblock takes about ten blocks in one step, with the calls and returns among
// them.
#pragma once

#include <array>
#include <bit>

#include "walk/code_view.hpp"
#include "walk/stride.hpp"
#include "walk/table.hpp"

namespace ptsb::flow {

// The TNT bits that a superblock may use. If there are fewer than `most`, a TIP follows them.
class NextBits {
 public:
  static constexpr unsigned most = 22;

  // `tnt` has the oldest in its top bit.
  NextBits(std::uint64_t tnt, unsigned count) : packed_((tnt >> 1 | 1ULL << 63) >> (63 - count)) {}

  [[nodiscard]] unsigned count() const {
    return static_cast<unsigned>(std::bit_width(packed_)) - 1;
  }
  [[nodiscard]] std::uint64_t tnt() const { return packed_ << 1 << (63 - count()); }
  [[nodiscard]] std::uint64_t packed() const { return packed_; }

 private:
  std::uint64_t packed_;
};

// Blocks that run in a row. It follows only links, so like them it holds in every address space.
struct alignas(64) Superblock {
  static constexpr unsigned most_blocks = 64, most_calls = 4;
  // Values of `pops` that no return stack can meet, so that one test finds all rare cases.
  static constexpr std::uint8_t meets_obstacle = 0xff;     // no superblock can hold `next`
  static constexpr std::uint8_t makes_no_progress = 0xfe;  // it may be in an endless loop

  // Fills in all but `key`. It never holds the block at `watched`.
  void build(CodeCursor& code, PlacedBlock first, NextBits bits, Address watched);

  std::uint64_t key = 0;
  BlockNode* next = nullptr;                     // null if it ends in a return or takes a TIP
  std::array<BlockNode*, most_calls> returns{};  // of its calls that have not returned
  Turns turns{};
  std::uint16_t instructions = 0;
  std::uint8_t tnt_used = 0;
  std::uint8_t calls = 0, deepest = 0;  // open at its end, and at most
  std::uint8_t pops = 0;                // 1 if it ends in the return of an older call
  bool takes_tip = false;
};

class SuperblockCache {
 public:
  SuperblockCache() { resize(least_log2_size); }

  // False for a while if too many have had to be built. That is so for code that runs once, and
  // where branches go either way at random.
  [[nodiscard]] bool pays() const { return rests_for_ == 0; }
  // Call this after each long walk, with or without superblocks.
  void count(std::uint64_t instructions);

  // A copy can stay in registers. It is valid until the next add().
  class Slots {
   public:
    [[nodiscard]] Superblock& of(std::uint64_t key) const {
      return first_[key * 0x9e3779b97f4a7c15 >> shift_];
    }

   private:
    friend SuperblockCache;
    Superblock* first_ = nullptr;
    unsigned shift_ = 0;
  };
  [[nodiscard]] Slots slots() const { return slots_; }
  static std::uint64_t key_of(const BlockNode* first, NextBits bits) {
    static_assert(alignof(BlockNode) << 17 == 2 << NextBits::most, "the bits fit below a pointer");
    return std::bit_cast<std::uintptr_t>(first) << 17 | bits.packed();
  }
  void add(CodeCursor& code, PlacedBlock first, NextBits bits);

  // Keeps the block at this address of the kernel out of all superblocks, so that even a walk that
  // only counts gives its runs.
  void watch(Address address) {
    if (std::exchange(watched_, address) != address) resize(64 - slots_.shift_);
  }
  [[nodiscard]] Address watched() const { return watched_; }

 private:
  // It starts small, since a recording can have thousands of short traces with a walker each.
  // A larger one is slower, as it leaves the processor's cache.
  static constexpr unsigned least_log2_size = 8, most_log2_size = 14;

  void resize(unsigned log2_size);

  Table<Superblock> superblocks_;
  Slots slots_;
  std::uint64_t added_ = 0;                              // since it last grew
  std::uint64_t taken_ = 0, built_ = 0, rests_for_ = 0;  // instructions
  Address watched_{~0ULL};
};

}  // namespace ptsb::flow
