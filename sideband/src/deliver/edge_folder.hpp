// Adds pieces to EdgeCounts. It counts how often each stride led where, and looks at a stride's
// blocks only when it has to make room.
#pragma once

#include "deliver/block_pairs.hpp"
#include "deliver/piece_folder.hpp"

namespace ptsb::flow {

class EdgeFolder : public JobFolder {
 public:
  explicit EdgeFolder(EdgeCounts& counts) : counts_(counts), tables_(EdgeTables::of(counts)) {}

  void add(const Item& item, std::uint64_t position) override { counts_.add(item, position); }
  void add(const DecodedPiece& piece) override;
  void finish() override;

 private:
  struct alignas(32) Counted {
    Stride stride{};
    const Block* next = nullptr;
    std::uint64_t count = 0;
  };
  // How often flow took each link of a node.
  struct LinkCounts {
    const BlockNode* node = nullptr;
    std::array<std::uint64_t, 2> counts{};
  };
  static constexpr unsigned slot_bits = 15, link_bits = 17;

  // `next` is the block after the last of them.
  void add(std::span<const Stride> strides, const Block* next, bool is_uncertain);
  void add_edges(const Counted& counted);
  void add_edges(const LinkCounts& links);

  EdgeCounts& counts_;
  EdgeTables& tables_;
  // Two caches of certain flow, which are empty until there is a stride. Neighbouring nodes have
  // neighbouring entries in the second, which saves most of the cache misses of a hash table.
  std::vector<Counted> slots_;
  std::vector<LinkCounts> links_;
};

}  // namespace ptsb::flow
