#include "sideband/edge_counts.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <stdexcept>
#include <tuple>
#include <unordered_map>
#include <utility>

namespace ptsb {
namespace {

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

// Numbers files by their names, so that no order depends on where they lie in memory.
class FileRanks {
 public:
  void add(const CodeFile* file) { ranks_.try_emplace(file); }
  void settle() {
    std::vector<const CodeFile*> files;
    files.reserve(ranks_.size());
    for (const auto& entry : ranks_) files.push_back(entry.first);
    std::ranges::sort(files, {}, [](const CodeFile* file) {
      using Names = std::pair<std::string_view, std::string_view>;
      return std::pair(file != nullptr ? Names(file->name, file->path) : Names(), file);
    });
    for (std::size_t rank = 0; rank < files.size(); ++rank) ranks_[files[rank]] = rank;
  }
  [[nodiscard]] std::uint64_t of(const CodeFile* file) const { return ranks_.at(file); }

 private:
  std::unordered_map<const CodeFile*, std::uint64_t> ranks_;
};

// Sorts the counts by a key of numbers, and adds up those for which it is the same.
template <class Counted>
std::vector<Counted> combined(const std::vector<Counted>& all, const auto& key_of) {
  std::vector<std::pair<decltype(key_of(all[0])), const Counted*>> keyed;
  keyed.reserve(all.size());
  for (const Counted& one : all) keyed.emplace_back(key_of(one), &one);
  std::ranges::sort(keyed, [](const auto& a, const auto& b) { return a.first < b.first; });
  std::vector<Counted> sums;
  sums.reserve(all.size());
  for (auto one = keyed.begin(); one != keyed.end(); ++one) {
    if (one != keyed.begin() && one[-1].first == one->first) {
      sums.back().count.certain += one->second->count.certain;
      sums.back().count.uncertain += one->second->count.uncertain;
    } else {
      sums.push_back(*one->second);
    }
  }
  return sums;
}

}  // namespace

// Each has a table for certain flow, and one for uncertain flow.
struct EdgeCounts::Tables {
  std::array<BlockPairs<const Block*>, 2> within_batches;
  std::array<BlockPairs<FilePosition>, 2> batch_ends;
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
  tables_->within_batches[is_uncertain].add_neighbours(batch->runs);
  tables_->batch_ends[is_uncertain].add(
      {batch->runs.back().block, {batch->next_file, batch->next_offset}, 1});
}

void EdgeCounts::merge(const EdgeCounts& other) {
  for (const bool is_uncertain : {false, true}) {
    tables_->within_batches[is_uncertain].merge(other.tables_->within_batches[is_uncertain]);
    tables_->batch_ends[is_uncertain].merge(other.tables_->batch_ends[is_uncertain]);
  }
}

void EdgeCounts::for_each(
    const std::function<void(const Block&, FilePosition to, Count)>& visit) const {
  for (const bool is_uncertain : {false, true}) {
    const auto count_of = [&](std::uint64_t count) {
      return is_uncertain ? Count{0, count} : Count{count, 0};
    };
    tables_->within_batches[is_uncertain].for_each([&](const auto& pair) {
      visit(*pair.from, {pair.to->file, pair.to->offset}, count_of(pair.count));
    });
    tables_->batch_ends[is_uncertain].for_each(
        [&](const auto& pair) { visit(*pair.from, pair.to, count_of(pair.count)); });
  }
}

std::vector<BlockCount> EdgeCounts::blocks() const {
  std::vector<BlockCount> all;
  FileRanks ranks;
  for_each([&](const Block& block, FilePosition, Count count) {
    all.push_back({&block, count});
    ranks.add(block.file);
  });
  ranks.settle();
  return combined(all, [&](const BlockCount& one) {
    const Block& block = *one.block;
    return std::tuple(ranks.of(block.file), block.offset, block.size, block.mode);
  });
}

std::vector<EdgeCount> EdgeCounts::edges() const {
  std::vector<EdgeCount> all;
  FileRanks ranks;
  for_each([&](const Block& block, FilePosition to, Count count) {
    if (block.ending == Ending::none) return;
    all.push_back({{block.file, block.offset + block.last_offset()}, to, block.ending, count});
    ranks.add(block.file);
    ranks.add(to.file);
  });
  ranks.settle();
  return combined(all, [&](const EdgeCount& one) {
    return std::tuple(ranks.of(one.from.file), one.from.offset, ranks.of(one.to.file),
                      one.to.offset, one.ending);
  });
}

}  // namespace ptsb
