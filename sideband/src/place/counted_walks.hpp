// Keeps the outcome of a piece's long trial walks. If only counts are wanted, the segment then need
// not be walked again once it is placed.
#pragma once

#include <vector>

#include "walk/segment_walker.hpp"

namespace ptsb::flow {

// Equal for two states from which any walk gives the same flow.
std::uint64_t hash_of(const WalkState& at);

// Each job has its own.
class CountedWalks {
 public:
  void clear() { walks_.clear(); }
  // `start_hash` is that of the state before the walk, or 0 after a PSB.
  void remember(const Segment& segment, const CodeView& code, std::uint64_t start_hash,
                const WalkResult& walked, std::span<const Run> runs, const WalkState& after);
  // Does what a walk that only counts would do to the last three. False if it knows of none.
  bool recall(const Segment& segment, const CodeView& code, WalkState& at, RunBuffer& runs,
              WalkResult& walked) const {
    return is_long(segment) && recall_long(segment, code, at, runs, walked);
  }

 private:
  struct Counted {
    Segment segment;
    CodeView code;
    std::uint64_t start_hash = 0;
    RunSequence sequence;
    Run first, last;
    WalkState after;
  };

  // A shorter one is walked in less time than its state takes to copy.
  static bool is_long(const Segment& segment) { return segment.packets.size() >= 16; }
  bool recall_long(const Segment& segment, const CodeView& code, WalkState& at, RunBuffer& runs,
                   WalkResult& walked) const;

  std::vector<Counted> walks_;  // by the offset of their segments
};

}  // namespace ptsb::flow
