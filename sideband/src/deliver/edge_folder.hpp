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
  static constexpr unsigned slot_bits = 15;

  // `next` is the block after the last of them.
  void add(std::span<const Stride> strides, const Block* next, bool is_uncertain);
  void add_edges(const Counted& counted, bool is_uncertain);

  EdgeCounts& counts_;
  EdgeTables& tables_;
  std::vector<Counted> slots_;  // of certain flow; empty until there is a stride
};

}  // namespace ptsb::flow
