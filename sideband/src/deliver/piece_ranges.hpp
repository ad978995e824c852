// Finds the pieces that a selection needs, without reading the time of each. A buffer's trace
// starts as a few single pieces, whose times are read, and the ranges between them, which those
// times bound. A range is split in the same way only if the selection depends on it.
#pragma once

#include <optional>
#include <vector>

#include "recording/buffer_trace.hpp"

namespace ptsb::flow {

// One piece, or several in a row.
struct PieceRange {
  Piece extent;
  bool is_ruled_out = false;  // by the AUX records, so it is neither read nor split

  // Only single pieces are read.
  bool is_read = false, has_start = false;
  std::optional<Time> time;  // in its first PSB+

  Tick earliest{}, latest{};  // when it may have been written
  Tick until{};               // the same as `latest`, but past any trace that is lost after it

  bool passes_filters = false;
  bool is_wanted = false;  // it is also among the last bytes, if only those are asked for
  bool matters = false;    // what is wanted depends on its times

  [[nodiscard]] bool is_single() const {
    return extent.end - extent.begin <= BufferTrace::piece_size;
  }
};

// The first and the last piece of each stretch are single.
std::vector<PieceRange> coarse_ranges(const BufferTrace& trace);

// Sets `has_start` and `time` of a single piece.
void read_start(const TraceConfig& config, const BufferTrace& trace, PieceRange& single);
// Reads the single pieces that are not ruled out. After one with no start, it takes more from the
// next range until one has.
void read_starts(const TraceConfig& config, const BufferTrace& trace,
                 std::vector<PieceRange>& ranges);

// Splits the ranges that matter, and their neighbours. False if all of those are single pieces.
bool refine(std::vector<PieceRange>& ranges);

}  // namespace ptsb::flow
