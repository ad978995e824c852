// Finds where tracing was stopped while a traced thread ran on.
#pragma once

#include "place/placer.hpp"

namespace ptsb::flow {

// A span of time in which a buffer got no trace.
struct Stoppage {
  std::uint64_t offset = 0;  // in the buffer, where trace goes on
  Tick from{}, until{};      // `until` is last_tick if tracing never starts again
  GapCause cause = GapCause::trace_paused;
};

// Whether a traced thread had the CPU for a good part of this time.
bool runs_untraced(const Timeline& timeline, const Schedule& schedule, Tick from, Tick until);

// In order, those that end in the piece, and the one after the buffer's last byte.
std::vector<Stoppage> stoppages_in(const Timeline& timeline, const TraceConfig& config,
                                   const BufferTrace& trace, const Stretch& stretch,
                                   const PlacedPiece& piece);

}  // namespace ptsb::flow
