// Finds the PSBs at which a piece begins and ends, reads the bytes between them, and scans them.
#pragma once

#include "packets/scan.hpp"
#include "recording/buffer_trace.hpp"

namespace ptsb::flow {

// Later stages get this only by const reference.
struct ScannedPiece {
  Scan scan;
  std::uint64_t begin = 0, end = 0;  // the bytes that were scanned; none if the piece has no PSB
  bool still_tracing = false;        // the stretch ends here while tracing is still enabled
  bool over_limit = false;           // the next PSB is too far away, so the scan stops before it
};

// Each job has its own, and reuses its memory from piece to piece.
class PieceScanner {
 public:
  explicit PieceScanner(const TraceConfig& config) : config_(config) {}

  void scan(const BufferTrace& trace, const Piece& piece, ScannedPiece& result);

 private:
  const TraceConfig& config_;
  std::vector<std::uint8_t> bytes_;
};

}  // namespace ptsb::flow
