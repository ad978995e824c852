// Scan, place, walk: from one piece of trace to its items.
#pragma once

#include "deliver/selection.hpp"
#include "deliver/stoppages.hpp"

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

// One for each job.
class PieceDecoder {
 public:
  PieceDecoder(const Timeline& timeline, const TraceConfig& config, const code::CodeFinder& code,
               std::span<const BufferTrace> traces, const Selection& selection)
      : timeline_(timeline),
        config_(config),
        traces_(traces),
        selection_(selection),
        walker_(code, config),
        placer_(timeline, config, code, traces, walker_, selection.options().explanations) {}

  void decode(std::uint32_t buffer, const Piece& piece, DecodedPiece& result);

 private:
  // Whose trace is being decoded.
  struct Owner {
    const Slice* slice = nullptr;
    const ThreadLife* life = nullptr;
    Thread thread;
    Tick tick{};
    Time order{};
  };

  [[nodiscard]] Owner owner_of(const Part& part) const;
  [[nodiscard]] Owner owner_at(std::uint64_t offset, Time time) const;
  [[nodiscard]] Owner owner_in(const Slice* slice, const ThreadLife* life, Tick tick,
                               Time time) const;
  [[nodiscard]] Time last_time() const;
  [[nodiscard]] Place place(std::uint64_t offset, Time time) const;

  [[nodiscard]] bool runs_suspect_code(const Batch& batch) const;
  bool add_all(const Piece& piece, bool every_run);
  void add_start(const Piece& piece);
  void add_end(const Piece& piece);
  void add_mark(const Mark& mark, const Part* next);
  void add_stoppage(const Stoppage& stoppage);
  bool add_part(const Part& part, Position& at, bool every_run);
  void add_fault(const Part& part, const Fault& fault, bool blames_code);
  bool joins_uncertain_batch(const Batch& batch, std::size_t first_run,
                             const Attribution& attribution);
  void add_runs(const Part& part, Leg leg, Doubt doubt);
  void add_gap(Gap gap);
  void add(Item item, bool wanted);

  const Timeline& timeline_;
  const TraceConfig& config_;
  std::span<const BufferTrace> traces_;
  const Selection& selection_;
  SegmentWalker walker_;
  Placer placer_;
  PlacedPiece piece_;

  std::uint32_t buffer_ = 0;
  const BufferTrace* trace_ = nullptr;
  const Stretch* stretch_ = nullptr;
  DecodedPiece* result_ = nullptr;
  Owner owner_;
  std::set<const CodeFile*> suspects_;   // that the piece contradicts
  std::vector<std::size_t> first_runs_;  // of each batch; the runs may move until all are written
};

}  // namespace ptsb::flow
