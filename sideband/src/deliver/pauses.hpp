// All the rules for pauses: times in which a traced thread ran while its Intel PT event was
// disabled. No record says that an event was disabled, so a pause is inferred from the AUX record
// of the stop, the switch records, and the TSC packet with which the trace starts again.
#pragma once

#include "deliver/decoded_piece.hpp"
#include "place/piece_scanner.hpp"

namespace ptsb::flow {

// A span of time in which a buffer got no trace, although a traced thread ran.
struct UntracedSpan {
  std::uint64_t offset = 0;  // in the buffer, where the trace goes on
  Tick from{}, until{};      // `until` is last_tick if tracing never starts again
  // Or trace_truncated after a full buffer, or snapshot_edge while perf copied a snapshot.
  GapCause cause = GapCause::trace_paused;
};

// The spans that end in the piece, in order, and the one after the buffer's last byte if the piece
// holds that byte.
std::vector<UntracedSpan> untraced_spans_in(const Timeline& timeline, const TraceConfig& config,
                                            const BufferTrace& trace, const Stretch& stretch,
                                            const ScannedPiece& piece);

// The CPUs on which a traced thread ran before the CPU's trace starts, each with that span.
std::vector<std::pair<const Schedule*, UntracedSpan>> late_starts(const Timeline& timeline);

// Keeps track of pauses as items are delivered in order, and says what a pause may explain.
class PauseHistory {
 public:
  explicit PauseHistory(const Timeline& timeline) : timeline_(timeline) {}

  // The trace shows a pause that lasted at least until `tick`.
  void note_pause(Tick tick) { paused_until_ = std::max(paused_until_, tick); }
  // Whether a pause may lie between a thread's last user code, which ran in `slice` at `tick`, and
  // its next item.
  [[nodiscard]] bool may_have_paused(const Slice* slice, Tick tick, const DecodedItem& next) const;
  // Pausing a recording usually stops its sideband too. So if the item is a gap in a program that
  // was loaded before a pause, this blames a missing record and not a file.
  void blame_pause_for_gap(DecodedItem& decoded) const;

 private:
  [[nodiscard]] bool has_paused(Tick from, Tick until) const;

  const Timeline& timeline_;
  Tick paused_until_{};
};

}  // namespace ptsb::flow
