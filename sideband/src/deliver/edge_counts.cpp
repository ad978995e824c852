#include "sideband/edge_counts.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <stdexcept>
#include <tuple>
#include <utility>

namespace ptsb {
namespace {

// Counts pairs of blocks that ran one after the other. It is a hash table with open addressing,
// since it is asked for every run.
class BlockPairs {
 public:
  struct Pair {
    const Block *from = nullptr, *to = nullptr;
    std::uint64_t count = 0;
  };

  void add(const Block* from, const Block* to, std::uint64_t count) {
    const std::uint64_t key =
        std::bit_cast<std::uintptr_t>(from) * 3 + std::bit_cast<std::uintptr_t>(to);
    for (std::size_t slot = key * 0x9e3779b97f4a7c15 >> shift_;;
         slot = (slot + 1) % slots_.size()) {
      Pair& pair = slots_[slot];
      if (pair.from == from && pair.to == to) [[likely]] {
        pair.count += count;
        return;
      }
      if (pair.from == nullptr) return insert(pair, {from, to, count});
    }
  }
  void for_each(const auto& visit) const {
    for (const Pair& pair : slots_) {
      if (pair.from != nullptr) visit(pair);
    }
  }

 private:
  [[gnu::noinline]] void insert(Pair& slot, const Pair& pair) {
    slot = pair;
    // A collision costs a mispredicted branch, so a small table stays nearly empty.
    constexpr std::size_t large = 1 << 19;
    if (++used_ * (slots_.size() < large ? 6 : 2) <= slots_.size()) return;
    BlockPairs grown;
    grown.slots_.resize(2 * slots_.size());
    grown.shift_ = shift_ - 1;
    for_each([&](const Pair& old) { grown.add(old.from, old.to, old.count); });
    *this = std::move(grown);
  }

  unsigned shift_ = 64 - 6;
  std::vector<Pair> slots_ = std::vector<Pair>(1 << 6);
  std::size_t used_ = 0;
};

// The order must not depend on where the files lie in memory.
auto sort_key(const FilePosition& position) {
  const CodeFile* file = position.file;
  using Names = std::pair<std::string_view, std::string_view>;
  return std::tuple(file != nullptr ? Names(file->name, file->path) : Names(), file,
                    position.offset);
}

// Sorts the counts, and adds up those with the same key.
template <class Counted>
void combine(std::vector<Counted>& all, const auto& key_of) {
  std::ranges::sort(all, {}, key_of);
  auto kept = all.begin();
  for (auto one = all.begin(); one != all.end(); ++one) {
    if (kept != all.begin() && key_of(kept[-1]) == key_of(*one)) {
      kept[-1].count.certain += one->count.certain;
      kept[-1].count.uncertain += one->count.uncertain;
    } else {
      *kept++ = *one;
    }
  }
  all.erase(kept, all.end());
}

}  // namespace

// Each has a table for certain flow, and one for uncertain flow.
struct EdgeCounts::Tables {
  using BatchEnd = std::tuple<const Block*, const CodeFile*, std::uint64_t>;

  // Calls visit(block, where it led, count).
  void for_each(const auto& visit) const {
    for (const bool is_uncertain : {false, true}) {
      const auto count_of = [&](std::uint64_t count) {
        return is_uncertain ? Count{0, count} : Count{count, 0};
      };
      within_batches[is_uncertain].for_each([&](const BlockPairs::Pair& pair) {
        visit(*pair.from, FilePosition{pair.to->file, pair.to->offset}, count_of(pair.count));
      });
      for (const auto& [end, count] : batch_ends[is_uncertain]) {
        visit(*std::get<0>(end), FilePosition{std::get<1>(end), std::get<2>(end)}, count_of(count));
      }
    }
  }

  std::array<BlockPairs, 2> within_batches;
  std::array<std::map<BatchEnd, std::uint64_t>, 2> batch_ends;
};

EdgeCounts::EdgeCounts() : tables_(std::make_unique<Tables>()) {}
EdgeCounts::EdgeCounts(EdgeCounts&&) noexcept = default;
EdgeCounts& EdgeCounts::operator=(EdgeCounts&&) noexcept = default;
EdgeCounts::~EdgeCounts() = default;

void EdgeCounts::add(const Item& item, std::uint64_t /*position*/) {
  const auto* batch = std::get_if<Batch>(&item);
  if (batch == nullptr) return;
  if (batch->runs.empty()) throw std::invalid_argument("edges need runs, not only counts");
  const bool is_uncertain = batch->doubt != Doubt::none;
  BlockPairs& pairs = tables_->within_batches[is_uncertain];
  const Block* last = batch->runs.front().block;
  for (const Run& run : batch->runs.subspan(1)) {
    pairs.add(std::exchange(last, run.block), run.block, 1);
  }
  ++tables_->batch_ends[is_uncertain][{last, batch->next_file, batch->next_offset}];
}

void EdgeCounts::merge(const EdgeCounts& other) {
  for (const bool is_uncertain : {false, true}) {
    other.tables_->within_batches[is_uncertain].for_each([&](const BlockPairs::Pair& pair) {
      tables_->within_batches[is_uncertain].add(pair.from, pair.to, pair.count);
    });
    for (const auto& [end, count] : other.tables_->batch_ends[is_uncertain]) {
      tables_->batch_ends[is_uncertain][end] += count;
    }
  }
}

std::vector<BlockCount> EdgeCounts::blocks() const {
  std::vector<BlockCount> all;
  tables_->for_each([&](const Block& block, FilePosition, Count count) {
    all.push_back({&block, count});
  });
  combine(all, [](const BlockCount& one) {
    const Block& block = *one.block;
    return std::tuple(sort_key({block.file, block.offset}), block.size, block.mode);
  });
  return all;
}

std::vector<EdgeCount> EdgeCounts::edges() const {
  std::vector<EdgeCount> all;
  tables_->for_each([&](const Block& block, FilePosition to, Count count) {
    if (block.ending == Ending::none) return;
    all.push_back({{block.file, block.offset + block.last_offset()}, to, block.ending, count});
  });
  combine(all, [](const EdgeCount& one) {
    return std::tuple(sort_key(one.from), sort_key(one.to), one.ending);
  });
  return all;
}

}  // namespace ptsb
