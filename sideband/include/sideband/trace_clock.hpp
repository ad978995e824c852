// How well a recording can tell time.
#pragma once

#include "sideband/recording.hpp"

namespace ptsb {

struct TraceClock {
  // The finest kind of timing packet in the trace.
  enum class Source : std::uint8_t { none, tsc, mtc, cyc };

  Source source = Source::none;
  // The nanoseconds between the times before and after a branch, at the median. A duration can be
  // off by about this much. 0 if there are no times, or too few to tell.
  std::uint64_t resolution = 0;
  double bus_ghz = 0;          // times Batch::core_ratio, the core's speed; 0 if it is not known
  bool tells_off_cpu = false;  // whether Batch::off_cpu counts
};

// Reads a few pieces of trace, spread over the recording.
PTSB_EXPORT TraceClock trace_clock(const Recording& recording);

PTSB_EXPORT std::string_view name(TraceClock::Source source);

}  // namespace ptsb
