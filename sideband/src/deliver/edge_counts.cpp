#include "sideband/edge_counts.hpp"

#include <algorithm>
#include <stdexcept>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "deliver/block_pairs.hpp"

namespace ptsb {
namespace {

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

EdgeCounts::EdgeCounts() : tables_(std::make_unique<flow::EdgeTables>()) {}
EdgeCounts::EdgeCounts(EdgeCounts&&) noexcept = default;
EdgeCounts& EdgeCounts::operator=(EdgeCounts&&) noexcept = default;
EdgeCounts::~EdgeCounts() = default;

void EdgeCounts::add(const Item& item, std::uint64_t /*position*/) {
  const auto* batch = std::get_if<Batch>(&item);
  if (batch == nullptr) return;
  if (batch->runs.empty()) throw std::invalid_argument("edges need runs, not only counts");
  const bool is_uncertain = batch->doubt != Doubt::none;
  tables_->within_batches[is_uncertain].add_neighbours(batch->runs);
  tables_->add_end(*batch);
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
