// Scan, place, walk: from one piece of trace to its items.
#pragma once

#include "flow/deliver/selection.hpp"
#include "flow/place/placer.hpp"

namespace ptsb::flow {

// An item, with what the merge needs to know about it.
struct Entry {
  Item item;
  Time order{};  // never earlier than the switch-in, so that it keeps a thread's stints in order
  Tick tick{};   // the sideband up to here has taken effect
  const Stint* stint = nullptr;
  bool wanted = true;  // else only its place counts
};

struct DecodedPiece {
  RunBuffer runs;
  std::vector<Entry> entries;
  std::uint64_t bytes = 0, libipt_bytes = 0;
};

const Place& place_of(const Item& item);
std::uint64_t instructions_in(std::span<const Run> runs);

// One for each job.
class PieceDecoder {
 public:
  PieceDecoder(const Recording::Parts& parts, const Selection& selection)
      : parts_(parts),
        selection_(selection),
        walker_(parts.code, parts.config),
        placer_(parts, walker_) {}

  void decode(std::uint32_t buffer, const Piece& piece, DecodedPiece& result);

 private:
  // Whose trace is being decoded.
  struct Owner {
    const Stint* stint = nullptr;
    Thread thread;
    Tick tick{};
    Time order{};
  };

  [[nodiscard]] Owner owner_of(std::size_t segment) const;
  [[nodiscard]] Owner owner_at(std::uint64_t offset, Time time) const;
  [[nodiscard]] Owner owner_in(const Stint* stint, Tick tick, Time time) const;
  [[nodiscard]] Place place(std::uint64_t offset, Time time) const;

  [[nodiscard]] bool runs_suspect_code(const Batch& batch) const;
  bool add_all(const Piece& piece, bool every_run);
  void add_start(const Piece& piece);
  void add_end(const Piece& piece);
  void add_mark(const Mark& mark);
  bool add_segment(std::size_t index, Position& at, bool every_run);
  void add_leg(const Segment& segment, const Placed& placed, const Leg& leg, Doubt doubt);
  void add_runs(const Segment& segment, Leg leg, Doubt doubt);
  void add_gap(Gap gap);
  void add(Item item, bool wanted);

  const Recording::Parts& parts_;
  const Selection& selection_;
  SegmentWalker walker_;
  Placer placer_;
  PlacedPiece piece_;

  std::uint32_t buffer_ = 0;
  const TraceStream* stream_ = nullptr;
  const Stretch* stretch_ = nullptr;
  DecodedPiece* result_ = nullptr;
  Owner owner_;
  std::set<const CodeFile*> suspects_;   // that the piece contradicts
  std::size_t segment_start_ = 0;        // in the runs
  std::vector<std::size_t> first_runs_;  // of each batch; the runs may move until all are written
};

}  // namespace ptsb::flow
