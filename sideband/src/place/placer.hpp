// Scans a piece and gives each of its segments a thread and its code.
#pragma once

#include <list>

#include "place/search.hpp"

namespace ptsb::flow {

struct PlacedPiece {
  Scan scan;
  std::vector<Part> parts;           // in order; one or more for each segment
  std::uint64_t begin = 0, end = 0;  // the bytes that were scanned
  bool ends_tracing = false;         // tracing is on at the end of the stretch
  bool over_limit = false;
};

// One for each job.
class Placer {
 public:
  Placer(const Timeline& timeline, const TraceConfig& config, const code::CodeFinder& code,
         std::span<const BufferTrace> traces, SegmentWalker& walker, bool explains = false)
      : config_(config),
        finder_(timeline, config, code, explains),
        search_(timeline, config, traces, finder_, walker) {}

  void place(const BufferTrace& trace, const Piece& piece, PlacedPiece& result);

 private:
  // The pieces around one, placed as a whole. Its neighbours share it.
  struct Window {
    const BufferTrace* trace = nullptr;
    Piece extent;
    PlacedPiece placed;
  };

  void scan(const BufferTrace& trace, const Piece& piece, PlacedPiece& result);
  // Whether more trace around it might change a verdict.
  bool place_alone(const BufferTrace& trace, const Piece& piece, bool searches_all,
                   PlacedPiece& result);
  const PlacedPiece& window_around(const BufferTrace& trace, const Piece& piece);

  const TraceConfig& config_;
  CandidateFinder finder_;
  Search search_;
  std::vector<std::uint8_t> bytes_;
  std::vector<Part> unsearched_;
  std::list<Window> windows_;  // the latest first
};

}  // namespace ptsb::flow
