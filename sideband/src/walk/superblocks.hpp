// Following links costs the latency of a load for each block, and often a mispredicted branch for
// each call. A superblock takes about ten blocks in one step, with the calls and returns among
// them.
#pragma once

#include <array>
#include <bit>
#include <vector>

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

// A place in a SuperblockCache. The superblock at 0 has no key.
enum class SuperblockNumber : std::uint16_t {};

// Blocks that run in a row. It follows only links, so like them it holds in every address space.
struct alignas(64) Superblock {
  static constexpr unsigned most_blocks = 64, most_calls = 4;
  // Values of `pops` that no return stack can meet, so that one test finds all rare cases.
  static constexpr std::uint8_t meets_obstacle = 0xff;     // no superblock can hold `next`
  static constexpr std::uint8_t makes_no_progress = 0xfe;  // it may be in an endless loop

  static_assert(most_blocks <= Turns::most_blocks && NextBits::most <= Turns::most_bits);

  // Fills in all but `key` and `successor`. It never holds the block at `watched`.
  void build(CodeCursor& code, PlacedBlock first, NextBits bits, Address watched);

  std::uint64_t key = 0;
  BlockNode* next = nullptr;                     // null if it ends in a return or takes a TIP
  std::array<BlockNode*, most_calls> returns{};  // of its calls that have not returned
  Turns turns{};
  SuperblockNumber successor{};  // the one that followed it last
  std::uint16_t instructions = 0;
  std::uint8_t tnt_used = 0;
  std::uint8_t calls = 0, deepest = 0;  // open at its end, and at most
  std::uint8_t pops = 0;                // 1 if it ends in the return of an older call
  bool takes_tip = false;
};

// Superblocks lie in the order in which flow first took them. So code that runs again after a long
// time finds most of them in the next cache line, and needs no index.
class SuperblockCache {
 public:
  SuperblockCache() { make_room(); }

  // False for a while if too many have had to be built. That is so for code that runs once, and
  // where branches go either way at random.
  [[nodiscard]] bool pays() const { return rests_for_ == 0; }
  // Call this after each long walk, with or without superblocks.
  void count(std::uint64_t instructions);

  // A copy can stay in registers. It is valid until the next add().
  class Finder {
   public:
    [[nodiscard]] Superblock& operator[](SuperblockNumber number) const {
      return all_[raw(number)];
    }
    [[nodiscard]] SuperblockNumber number_of(const Superblock& known) const {
      return static_cast<SuperblockNumber>(&known - all_);
    }
    // The one with this key, or else the one with none.
    [[nodiscard, gnu::always_inline]] Superblock& after(Superblock& last, std::uint64_t key) const {
      // Where a TIP leads is too hard to predict.
      if (last.takes_tip || (*this)[last.successor].key != key)
        last.successor = entry_of(key).number;
      Superblock& next = (*this)[last.successor];
      __builtin_prefetch(&next + 2);
      __builtin_prefetch(&next + 3);
      return next;
    }

   private:
    friend SuperblockCache;

    // The tag saves a look at most superblocks with other keys.
    struct Entry {
      SuperblockNumber number{};
      std::uint16_t tag = 0;
    };
    static std::uint64_t hash_of(std::uint64_t key) { return key * 0x9e3779b97f4a7c15; }
    static std::uint16_t tag_of(std::uint64_t key) {
      return static_cast<std::uint16_t>(hash_of(key) >> 24);
    }
    // Its own, or else the empty one that it would get.
    [[nodiscard, gnu::always_inline]] Entry& entry_of(std::uint64_t key) const {
      for (std::size_t at = hash_of(key) >> 40;; ++at) {
        Entry& entry = index_[at & mask_];
        if ((entry.tag == tag_of(key) && (*this)[entry.number].key == key) ||
            entry.number == SuperblockNumber{}) [[likely]] {
          return entry;
        }
      }
    }

    Superblock* all_ = nullptr;
    Entry* index_ = nullptr;
    std::size_t mask_ = 0;
  };
  [[nodiscard]] Finder finder() const { return finder_; }
  static std::uint64_t key_of(const BlockNode* first, NextBits bits) {
    static_assert(alignof(BlockNode) << 17 == 2 << NextBits::most, "the bits fit below a pointer");
    return std::bit_cast<std::uintptr_t>(first) << 17 | bits.packed();
  }
  void add(CodeCursor& code, PlacedBlock first, NextBits bits);

  // Keeps the block at this address of the kernel out of all superblocks, so that even a walk that
  // only counts gives its runs.
  void watch(Address address) {
    if (std::exchange(watched_, address) != address) clear();
  }
  [[nodiscard]] Address watched() const { return watched_; }

 private:
  // It starts small, since a recording can have thousands of short traces with a walker each.
  static constexpr std::size_t least_size = 1 << 8, most_size = 1 << 16;

  void make_room();
  void clear();
  void add_to_index(std::size_t number);

  Table<Superblock> superblocks_;
  std::vector<Finder::Entry> index_;  // at most half full
  Finder finder_;
  std::size_t size_ = 0;
  std::uint64_t taken_ = 0, built_ = 0, rests_for_ = 0;  // instructions
  Address watched_{~0ULL};
};

}  // namespace ptsb::flow
