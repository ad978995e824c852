// What certainly ran in each file, by the addresses that the file was linked for.
#pragma once

#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "sideband/edge_counts.hpp"
#include "sideband/symbols.hpp"

namespace ptsb::report {

// A block, one place that it led to, and how often.
struct BlockExit {
  enum class Way : std::uint8_t {
    next,     // to the instruction after it; a system call or an interrupt may come between
    inside,   // by a taken branch, to `to`
    outside,  // by a taken branch, to another file or to code that is not known
    unknown,  // by a conditional branch, either way
  };

  Address begin{}, to{};
  std::uint64_t count = 0;
  const Block* block = nullptr;
  std::uint16_t size = 0;
  std::uint8_t last_length = 0;
  Ending ending = Ending::none;
  Way way = Way::next;

  [[nodiscard]] Address end() const { return begin + size; }
  [[nodiscard]] Address last() const { return begin + (std::uint64_t{size} - last_length); }
};

struct FileCounts {
  std::vector<BlockExit> exits;  // in no order
  std::uint64_t uncertain = 0;   // instructions, which are not among those

  void add(FileCounts&& other);
};

// Has an entry for each of `files`.
std::unordered_map<const CodeFile*, FileCounts> count_by_file(
    const EdgeCounts& counts, const Symbols& symbols, std::span<const CodeFile* const> files);

}  // namespace ptsb::report
