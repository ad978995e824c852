// A few bytes of trace can stand for millions of runs. A piece keeps such a batch as its segment,
// and this walks that again, a part at a time, as the caller asks for it.
#pragma once

#include "deliver/decoded_piece.hpp"

namespace ptsb::flow {

class LongBatches {
 public:
  LongBatches(const code::CodeFinder& code, SharedBlocks& blocks, const TraceConfig& config)
      : walker_(code, blocks, config) {}

  // The item must live until its last part has been taken.
  void begin(DecodedItem& decoded) { whole_ = &decoded; }
  [[nodiscard]] bool has_part() const { return whole_ != nullptr; }
  // Valid until the next call, or for as long as piece() is held.
  const Item& next_part();
  [[nodiscard]] const std::shared_ptr<DecodedPiece>& piece() const { return part_; }

 private:
  SegmentWalker walker_;
  DecodedItem* whole_ = nullptr;
  std::shared_ptr<DecodedPiece> part_;
};

}  // namespace ptsb::flow
