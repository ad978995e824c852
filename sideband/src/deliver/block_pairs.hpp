// The tables behind EdgeCounts.
#pragma once

#include <array>
#include <bit>
#include <span>
#include <utility>

#include "sideband/edge_counts.hpp"

namespace ptsb::flow {

// Counts pairs of a block and what came after it. It is a hash table with open addressing, since it
// is asked for every run.
template <class Next>
class BlockPairs {
 public:
  struct Pair {
    const Block* from = nullptr;
    Next to{};
    std::uint64_t count = 0;
  };

  void add(const Pair& pair) {
    const std::size_t home = hash(pair.from, pair.to) >> shift_, mask = slots_.size() - 1;
    for (std::size_t at = home;; at = (at + 1) & mask) {
      Pair& slot = slots_[at];
      if (slot.from == nullptr) return insert(slot, pair);
      if (slot.from != pair.from || slot.to != pair.to) continue;
      slot.count += pair.count;
      // A second probe costs a mispredicted branch, so the more frequent pair gets the first slot.
      if (slot.count > slots_[home].count) std::swap(slot, slots_[home]);
      return;
    }
  }

  // Adds each run's block with that of the next.
  void add_neighbours(std::span<const Run> runs) {
    Pair* slots = slots_.data();
    unsigned shift = shift_;
    const Block* from = runs.front().block;
    for (const Run& run : runs.subspan(1)) {
      const Block* const to = run.block;
      Pair& slot = slots[hash(from, to) >> shift];
      if (slot.from == from && slot.to == to) [[likely]] {
        ++slot.count;
      } else {
        add_seldom(from, to);
        slots = slots_.data();
        shift = shift_;
      }
      from = to;
    }
  }

  void for_each(const auto& visit) const {
    for (const Pair& pair : slots_) {
      if (pair.from != nullptr) visit(pair);
    }
  }

  void merge(const BlockPairs& other) {
    // Pairs come in the order of their hashes, and would pile up in a smaller table.
    if (other.shift_ < shift_) resize(other.shift_);
    other.for_each([&](const Pair& pair) { add(pair); });
  }

 private:
  static std::uint64_t bits_of(const Block* block) { return std::bit_cast<std::uintptr_t>(block); }
  static std::uint64_t bits_of(FilePosition position) { return position.offset; }
  static std::uint64_t hash(const Block* from, Next to) {
    return ((bits_of(from) << 17) + bits_of(to)) * 0x9e3779b97f4a7c15;
  }

  [[gnu::noinline]] void add_seldom(const Block* from, Next to) { add({from, to, 1}); }

  void insert(Pair& slot, const Pair& pair) {
    slot = pair;
    // A small table can stay nearly empty. A large one must stay within the processor's caches.
    constexpr std::size_t large = 1 << 16;
    if (++used_ * (slots_.size() < large ? 6 : 2) > slots_.size()) resize(shift_ - 1);
  }

  [[gnu::noinline]] void resize(unsigned shift) {
    BlockPairs grown;
    grown.slots_.resize(std::size_t{1} << (64 - shift));
    grown.shift_ = shift;
    for_each([&](const Pair& old) { grown.add(old); });
    *this = std::move(grown);
  }

  unsigned shift_ = 64 - 6;
  std::vector<Pair> slots_ = std::vector<Pair>(1 << 6);
  std::size_t used_ = 0;
};

// Each has a table for certain flow, and one for uncertain flow.
struct EdgeTables {
  static EdgeTables& of(EdgeCounts& counts) { return *counts.tables_; }

  // Adds the edge from a batch's last run.
  void add_end(const Batch& batch) {
    batch_ends[batch.doubt != Doubt::none].add(
        {batch.runs.back().block, {batch.next_file, batch.next_offset}, 1});
  }

  std::array<BlockPairs<const Block*>, 2> within_batches;
  std::array<BlockPairs<FilePosition>, 2> batch_ends;
};

}  // namespace ptsb::flow
