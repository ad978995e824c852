#include "place/piece_scanner.hpp"

#include <algorithm>

#include "packets/psb.hpp"

namespace ptsb::flow {

void PieceScanner::scan(const BufferTrace& trace, const Piece& piece, ScannedPiece& result) {
  const Stretch& stretch = trace.stretches()[piece.stretch];
  PieceReader reader(trace, piece, bytes_);
  reader.read_ahead();
  const auto first = reader.start();
  result.begin = result.end = first.value_or(piece.end);
  result.over_limit = false;
  Bytes bytes;
  if (first) {
    const std::uint64_t limit = piece.end + BufferTrace::most_between_psbs;
    const auto next = reader.next_psb(piece.end, limit);
    result.over_limit = !next && limit < stretch.end;
    result.end = next.value_or(std::min(limit, stretch.end));
    bytes = reader.read(*first, next ? *next + most_psb_header_size : result.end);
  }
  const std::vector<std::uint64_t> cuts = trace.changes_in(stretch, result.begin, result.end);
  result.still_tracing = scan_trace(
      {bytes, result.end - result.begin, result.begin, trace.reference(result.end), cuts}, config_,
      result.scan);
}

}  // namespace ptsb::flow
