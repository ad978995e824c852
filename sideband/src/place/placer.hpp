// Scans a piece and gives each of its segments a thread and its code.
#pragma once

#include <list>

#include "place/piece_scanner.hpp"
#include "place/search.hpp"

namespace ptsb::flow {

// One for each job.
class Placer {
 public:
  Placer(const Timeline& timeline, const TraceConfig& config, const code::CodeFinder& code,
         std::span<const BufferTrace> traces, SegmentWalker& walker, bool explains = false)
      : scanner_(config),
        finder_(timeline, config, code, explains),
        search_(timeline, config, traces, finder_, walker) {}

  // `result` points into `scanned` and into this placer, and is valid until the next call.
  void place(const BufferTrace& trace, const Piece& piece, const ScannedPiece& scanned,
             Placement& result);

 private:
  // The pieces around one, placed as a whole. Its neighbours share it.
  struct Window {
    const BufferTrace* trace = nullptr;
    Piece extent;
    ScannedPiece scanned;
    Placement placement;
  };

  // Whether more trace around it might change a verdict.
  bool place_alone(const BufferTrace& trace, const Piece& piece, const ScannedPiece& scanned,
                   bool searches_all, Placement& result);
  const Window& window_around(const BufferTrace& trace, const Piece& piece);

  PieceScanner scanner_;  // for windows
  CandidateFinder finder_;
  Search search_;
  std::vector<Part> unsearched_;
  std::list<Window> windows_;  // the latest first
};

}  // namespace ptsb::flow
