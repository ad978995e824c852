#include "report/counts/file_counts.hpp"

#include <utility>

namespace ptsb::report {
namespace {

BlockExit::Way way_out(const Block& block, FilePosition to) {
  using Way = BlockExit::Way;
  if (block.ending == Ending::none) return Way::next;
  if (block.ending == Ending::far_call && to.file != block.file) return Way::next;
  if (block.ending == Ending::conditional) {
    if (to.file == nullptr) return Way::unknown;
    if (to == FilePosition{block.file, block.offset + block.size}) return Way::next;
  }
  return to.file == block.file ? Way::inside : Way::outside;
}

}  // namespace

void FileCounts::add(FileCounts&& other) {
  if (exits.empty()) std::swap(exits, other.exits);
  exits.insert(exits.end(), other.exits.begin(), other.exits.end());
  uncertain += other.uncertain;
}

std::unordered_map<const CodeFile*, FileCounts> count_by_file(
    const EdgeCounts& counts, const Symbols& symbols, std::span<const CodeFile* const> files) {
  std::unordered_map<const CodeFile*, FileCounts> all;
  for (const CodeFile* file : files) all.try_emplace(file);
  if (all.empty()) return all;
  counts.for_each([&](const Block& block, FilePosition to, Count count) {
    const auto wanted = all.find(block.file);
    if (wanted == all.end()) return;
    wanted->second.uncertain += count.uncertain * block.count;
    const auto begin = symbols.elf_address({.file = block.file, .offset = block.offset});
    if (count.certain == 0 || !begin) return;
    BlockExit exit{.begin = *begin,
                   .count = count.certain,
                   .block = &block,
                   .size = block.size,
                   .last_length = block.lengths[block.count - 1U],
                   .ending = block.ending,
                   .way = way_out(block, to)};
    if (exit.way == BlockExit::Way::inside) {
      const auto target = symbols.elf_address({.file = to.file, .offset = to.offset});
      exit.to = target.value_or(Address{});
      if (!target) exit.way = BlockExit::Way::outside;
    }
    wanted->second.exits.push_back(exit);
  });
  return all;
}

}  // namespace ptsb::report
