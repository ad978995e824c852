// Scans a piece and gives each of its segments a thread and its code.
#pragma once

#include "flow/place/candidates.hpp"
#include "flow/walk/segment_walker.hpp"

namespace ptsb::flow {

struct Placed {
  Context context;
  Interval when;
  Doubt doubt = Doubt::none;
  Doubt sideband_doubt = Doubt::none;  // from lost or unordered records; counts if `doubt` has none
  bool jit_in_doubt = false;           // matters only if the segment runs JIT code

  // The sideband up to here has taken effect, whatever the clock says.
  [[nodiscard]] Tick tick(const Segment& segment) const;
};

struct PlacedPiece {
  Scan scan;
  std::vector<Placed> placed;        // one for each segment
  std::uint64_t begin = 0, end = 0;  // the bytes that were scanned
  bool ends_tracing = false;         // tracing is on at the end of the stretch
  bool over_limit = false;
};

// One for each job.
class Placer {
 public:
  Placer(const Recording::Parts& parts, SegmentWalker& walker)
      : parts_(parts), finder_(parts), walker_(walker) {}

  void place(const TraceStream& stream, const Piece& piece, PlacedPiece& result);
  // Where the kernel changes threads, if whole CPUs were traced and the symbol is known.
  std::optional<Address> switch_address();
  [[nodiscard]] const CandidateFinder& finder() const { return finder_; }

 private:
  // Whether the evidence left anything open.
  bool place_alone(const TraceStream& stream, const Piece& piece, PlacedPiece& result);
  void scan(const TraceStream& stream, const Piece& piece, PlacedPiece& result);
  void find_candidates(const TraceStream& stream, const Stretch& stretch, PlacedPiece& result);
  [[nodiscard]] Doubt doubt_of(const Segment& segment, const Context& context,
                               const Interval& when) const;

  const Recording::Parts& parts_;
  CandidateFinder finder_;
  SegmentWalker& walker_;
  std::optional<std::optional<Address>> switch_address_;
  std::vector<std::uint8_t> bytes_;
  Candidates found_;
  std::vector<std::vector<Context>> rivals_;  // for each segment; empty if it has one candidate
  RunBuffer trial_runs_;
};

}  // namespace ptsb::flow
