// The entry to placement, which gives each segment of a scanned piece its thread and its code. A
// segment with one candidate needs nothing more, and the others go to the search. If that leaves a
// tie, it is repeated on a wider window of trace.
#pragma once

#include <list>

#include "place/piece_scanner.hpp"
#include "place/search.hpp"

namespace ptsb::flow {

// Each job has its own.
class Placer {
 public:
  Placer(const Timeline& timeline, const TraceConfig& config, const code::CodeFinder& code,
         std::span<const BufferTrace> traces, SegmentWalker& walker, bool explains = false,
         CountedWalks* counted = nullptr)
      : scanner_(config),
        finder_(timeline, config, code, explains),
        search_(timeline, config, traces, finder_, walker, counted) {}

  // `result` points into `scanned`, and is valid for as long as that is.
  void place(const BufferTrace& trace, const Piece& piece, const ScannedPiece& scanned,
             Placement& result);

 private:
  // The trace around a piece, scanned and placed as a whole. Neighbouring pieces share it.
  struct Window {
    const BufferTrace* trace = nullptr;
    Piece extent;
    ScannedPiece scanned;
    Placement placement;
  };

  bool place_alike(std::span<const Segment> segments, std::uint32_t index,
                   std::vector<PlacedSegment>& placed);
  // Places the piece without looking beyond it. Returns whether a wider window might change the
  // result.
  bool place_alone(const BufferTrace& trace, const Piece& piece, const ScannedPiece& scanned,
                   bool searches_all, Placement& result);
  const Window& window_around(const BufferTrace& trace, const Piece& piece);

  PieceScanner scanner_;  // for windows
  CandidateFinder finder_;
  Search search_;
  std::vector<PlacedSegment> unsearched_;  // the segments after the last that needs the search
  std::list<Window> windows_;              // a cache, with the one used last at the front
};

}  // namespace ptsb::flow
