// How often each block ran and each branch went where. Flow::fold() makes one on all jobs:
//
//   const EdgeCounts counts = flow.fold<EdgeCounts>();
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "sideband/items.hpp"

namespace ptsb {

namespace flow {
struct EdgeTables;
}

// An instruction of a file, wherever that was loaded.
struct FilePosition {
  const CodeFile* file = nullptr;
  std::uint64_t offset = 0;
  bool operator==(const FilePosition&) const = default;
};

struct Count {
  std::uint64_t certain = 0, uncertain = 0;
  bool operator==(const Count&) const = default;
};

// Blocks may overlap, since flow can enter or leave straight-line code in its middle.
struct BlockCount {
  const Block* block = nullptr;
  Count count;
};

// A branch and one place that it led to. A conditional branch that was not taken leads to the
// instruction after it.
struct EdgeCount {
  FilePosition from;
  FilePosition to;  // no file if that code is missing, untraced or of another privilege level
  Ending ending = Ending::none;
  Count count;
};

// Keep the Flow for as long as this is used.
class PTSB_EXPORT EdgeCounts {
 public:
  EdgeCounts();
  EdgeCounts(EdgeCounts&&) noexcept;
  EdgeCounts& operator=(EdgeCounts&&) noexcept;
  ~EdgeCounts();

  // Takes items in any order. Throws std::invalid_argument for a batch made with
  // FlowOptions::counts_only.
  void add(const Item& item, std::uint64_t position = 0);
  void merge(const EdgeCounts& other);

  // Both are sorted by the file's name and the offset.
  [[nodiscard]] std::vector<BlockCount> blocks() const;
  [[nodiscard]] std::vector<EdgeCount> edges() const;
  // Both at once, in no order, which is faster: each block, a place that it led to as in an
  // EdgeCount, and how often. The same two may come more than once.
  void for_each(const std::function<void(const Block&, FilePosition to, Count)>& visit) const;

 private:
  friend flow::EdgeTables;
  std::unique_ptr<flow::EdgeTables> tables_;
};

}  // namespace ptsb
