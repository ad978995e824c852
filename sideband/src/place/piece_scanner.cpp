#include "place/piece_scanner.hpp"

#include <algorithm>

#include "packets/psb.hpp"

namespace ptsb::flow {

void PieceScanner::scan(const BufferTrace& trace, const Piece& piece, ScannedPiece& result) {
  const Stretch& stretch = trace.stretches()[piece.stretch];
  const auto first = trace.start_of(piece);
  result.begin = result.end = first.value_or(piece.end);
  result.over_limit = false;
  bytes_.clear();
  if (first) {
    const std::uint64_t limit = piece.end + BufferTrace::most_between_psbs;
    const auto next = trace.next_psb(stretch, piece.end, limit);
    result.over_limit = !next && limit < stretch.end;
    result.end = next.value_or(std::min(limit, stretch.end));
    trace.copy(*first, next ? std::min(stretch.end, *next + most_psb_header_size) : result.end,
               bytes_);
  }
  const std::vector<std::uint64_t> cuts = trace.changes_in(stretch, result.begin, result.end);
  result.still_tracing = scan_trace(
      {bytes_, result.end - result.begin, result.begin, trace.reference(result.end), cuts}, config_,
      result.scan);
}

}  // namespace ptsb::flow
