// What a job hands to the caller's thread: the items of one piece, and the runs that they point to.
#pragma once

#include "place/trial.hpp"

namespace ptsb::flow {

// An item, with what the merge needs to know about it.
struct Entry {
  Item item;
  Time order{};  // never earlier than the switch-in, so that it keeps a thread's slices in order
  Tick tick{};   // the sideband up to here has taken effect
  const Slice* slice = nullptr;
  const ThreadLife* thread = nullptr;
  bool wanted = true;  // else only its place counts

  // Of a batch.
  Rule rule = Rule::time;
  const ThreadLife* rival = nullptr;
  const Program* program = nullptr;
  Address begin{};
  Departure departure;
};

struct DecodedPiece {
  RunBuffer runs;
  std::vector<Entry> entries;
  std::uint64_t bytes = 0, libipt_bytes = 0;
  code::Lookups lookups;  // may leave out what the same job looked up for an earlier piece
};

const Place& place_of(const Item& item);
// For a gap after records went missing: if an unrecorded mapping would explain it, no file is
// blamed.
void blame_missing_records(Gap& gap, std::string_view detail);

}  // namespace ptsb::flow
