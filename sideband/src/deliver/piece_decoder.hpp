// Scan, place, walk: from one piece of trace to its items.
#pragma once

#include "deliver/decoded_piece.hpp"
#include "deliver/pauses.hpp"
#include "deliver/selection.hpp"
#include "place/placer.hpp"

namespace ptsb::flow {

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
        scanner_(config),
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
  PieceScanner scanner_;
  Placer placer_;
  ScannedPiece scanned_;
  Placement placement_;

  std::uint32_t buffer_ = 0;
  const BufferTrace* trace_ = nullptr;
  const Stretch* stretch_ = nullptr;
  DecodedPiece* result_ = nullptr;
  Owner owner_;
  std::set<const CodeFile*> suspects_;   // that the piece contradicts
  std::vector<std::size_t> first_runs_;  // of each batch; the runs may move until all are written
};

}  // namespace ptsb::flow
