// INT n writes the same packets as an interrupt that comes just before it. That it ran shows only
// later, when its thread goes on after it.
#pragma once

#include <deque>

#include "deliver/decoded_piece.hpp"
#include "place/attribution.hpp"

namespace ptsb::flow {

// The first of `segments` is interrupted at an INT n of this size. Whether the later ones show that
// it ran.
bool resumes_after_int(std::span<const PlacedSegment> segments, std::uint64_t size);

// For a thread that goes on only in a later piece, or on another CPU.
class LateInts {
 public:
  explicit LateInts(bool counts_only) : counts_only_(counts_only) {}

  // Takes each item in order. Adds the INT n that this one shows to have run, if nothing of its
  // thread has been delivered since.
  void add_before(const DecodedItem& decoded, std::vector<Item>& items);

 private:
  struct Waiting {
    Run run;
    Place place;
    Doubt doubt;
    std::uint64_t off_cpu;
  };

  bool counts_only_;
  std::unordered_map<const ThreadLife*, Waiting> waiting_;
  std::deque<Run> runs_;  // Flow::render() keeps items for a while
};

}  // namespace ptsb::flow
