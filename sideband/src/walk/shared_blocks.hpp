// Holds the basic blocks that the jobs of one Flow have decoded. Blocks are kept by file and
// offset, so they serve every process that maps the file, at any address. Finding and adding a
// block takes no lock.
#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <map>
#include <memory_resource>
#include <mutex>
#include <tuple>
#include <vector>

#include "walk/block_node.hpp"
#include "walk/table.hpp"

namespace ptsb::flow {

// A contiguous mapped range of one file.
class Section {
 public:
  Section(const CodeFile& file, std::uint64_t offset, std::uint64_t size, Mode mode);

  // Gives fewer bytes at the end of the section.
  [[nodiscard]] Bytes read(std::uint64_t position, std::uint64_t size) const {
    return file.read(offset + position, std::min(size, bytes.size() - position));
  }
  // The head of the list of the blocks that start in the same line of code as `position`. The
  // lists hang in a radix tree, which grows into `memory`.
  std::atomic<BlockNumber>& line_of(std::uint64_t position, std::pmr::memory_resource& memory);

  const CodeFile& file;
  const std::uint64_t offset;
  const Bytes bytes;  // only its size is used; read() is safe if the file changes
  const Mode mode;

 private:
  unsigned levels_;  // above the leaves
  std::atomic<void*> root_{};
};

class SharedBlocks {
 public:
  // Where one job puts what it adds.
  class Arena {
   public:
    explicit Arena(SharedBlocks& owner) : owner_(owner) {}

    // Uninitialized.
    BlockNumber new_node();

    std::pmr::monotonic_buffer_resource memory;

   private:
    SharedBlocks& owner_;
    std::uint32_t next_ = 0;
  };

  Arena& new_arena();
  Section& section(const CodeFile& file, std::uint64_t offset, std::uint64_t size, Mode mode);
  [[nodiscard]] BlockNode* node(BlockNumber number) const {
    return chunks_[raw(number) / nodes_in_chunk].data() + raw(number) % nodes_in_chunk;
  }

 private:
  static constexpr std::uint32_t nodes_in_chunk = huge_page_size / sizeof(BlockNode),
                                 most_chunks = 1 << 12;

  // Returns the number of its first node.
  std::uint32_t new_chunk();

  std::mutex mutex_;
  std::deque<Arena> arenas_;
  std::map<std::tuple<const CodeFile*, std::uint64_t, std::uint64_t, Mode>, Section> sections_;
  // Never resized, so that node() needs no lock. The first is unused, since no block has number 0.
  std::vector<Table<BlockNode>> chunks_{most_chunks};
  std::uint32_t chunks_used_ = 1;
};

}  // namespace ptsb::flow
