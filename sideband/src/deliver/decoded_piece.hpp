// What a job hands to the caller's thread: the items of one piece, and the runs that they point to.
#pragma once

#include "place/trial_walk.hpp"

namespace ptsb::flow {

enum class Mremap : std::uint8_t { none, to_fixed_address, other };

// An item, with what the merger and the stages after it need to know about it.
struct DecodedItem {
  // Leaves the room for other kinds of item as it is. Clearing it would cost as much as walking a
  // short segment.
  template <class Kind>
  explicit DecodedItem(std::in_place_type_t<Kind> kind) : item(kind) {}
  DecodedItem(Item made, Tick at) : item(std::move(made)), tick(at) {}

  Item item;
  // The key for merging. It is never earlier than the thread's switch-in, which keeps a thread's
  // slices in order.
  Time order{};
  Tick tick{};  // sideband records up to this tick come before it
  const Slice* slice = nullptr;
  const ThreadLife* thread = nullptr;
  std::uint32_t sequence = 0;  // of `slice`, which has left the cache by the time of the merge
  bool wanted = true;          // if false, it is not delivered and only serves to track losses
  std::uint64_t position = 0;  // for Flow::fold(); 0 if it is not to be folded

  // Only for a batch.
  Rule rule = Rule::time;
  const ThreadLife* runner_up = nullptr;
  const Program* program = nullptr;
  Address begin{};     // its first IP
  ResumePoint resume;  // where its thread should go on
  std::uint32_t mapped_version = 0;
  Mremap mremap = Mremap::none;               // see own_mremap()
  std::unique_ptr<UnwalkedSegment> unwalked;  // if it has too many runs to keep; see LongBatches

  // Only for an interrupt at an INT n that may yet turn out to have run.
  const Block* interrupted_int = nullptr;
  Doubt doubt = Doubt::none;
};

// What a piece is decoded for.
enum class Purpose : std::uint8_t {
  all_items,
  folding,         // of the events, only those that merging needs
  adding_up,       // the same, and counted batches may be joined
  counting_edges,  // the same, and strides will do in place of runs
};

struct DecodedPiece {
  RunBuffer runs;
  Strides strides;
  std::vector<DecodedItem> items;
  std::uint64_t bytes = 0, libipt_bytes = 0;
  code::Lookups lookups;  // may leave out what the same job looked up for an earlier piece
};

inline const Place& place_of(const Item& item) {
  return std::visit([](const auto& any) -> const Place& { return any.place; }, item);
}
// For a gap after records went missing. If a mapping with no record would explain it, its cause
// becomes sideband_lost and no file is blamed.
void blame_missing_records(Gap& gap, std::string_view detail);

}  // namespace ptsb::flow
