// Decodes code into basic blocks, unless some job already has.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "sideband/lookup_cache.hpp"
#include "walk/shared_blocks.hpp"

namespace ptsb::flow {

// Each job has its own. The blocks live as long as `shared`.
class BlockCache {
 public:
  explicit BlockCache(SharedBlocks& shared) : shared_(shared), arena_(shared.new_arena()) {}

  Section& section(const CodeFile& file, std::uint64_t offset, std::uint64_t size, Mode mode) {
    return shared_.section(file, offset, size, mode);
  }

  // The block that starts at this position. Null if no whole instruction starts there.
  BlockNode* block(Section& section, std::uint64_t position);
  // A block of the one instruction that starts in a section's last bytes and ends in `rest`, or
  // null.
  BlockNode* straddling(const Section& section, std::uint64_t position, Bytes rest);
  // A block cut short after `size` bytes, as by an interrupt. Null if that is inside an
  // instruction.
  const BlockNode* prefix(const BlockNode& node, std::uint64_t size);

 private:
  BlockNumber analyse(const Section& section, std::uint64_t position, Bytes bytes,
                      std::size_t most);
  [[nodiscard]] BlockNode* find(BlockNumber first, std::uint64_t offset) const;

  SharedBlocks& shared_;
  SharedBlocks::Arena& arena_;
  std::map<std::tuple<const Section*, std::uint64_t, std::vector<std::uint8_t>>, BlockNode*>
      straddling_;
  LookupCache<const BlockNode*> prefixes_{SIZE_MAX};  // by block and size
};

}  // namespace ptsb::flow
