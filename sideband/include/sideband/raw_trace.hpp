// A recording's trace as bytes and packets, for other decoders. `buffer` is an index into
// Recording::buffers(); one that is too large throws std::out_of_range.
#pragma once

#include <intel-pt.h>

#include <functional>
#include <optional>
#include <vector>

#include "pevent/time.hpp"
#include "sideband/packet.hpp"
#include "sideband/recording.hpp"

namespace ptsb {

// The buffer's trace in one block, without perf's padding and without what snapshots repeat.
// All trace offsets count in it, Place::offset too.
PTSB_EXPORT std::vector<std::uint8_t> trace_bytes(const Recording& recording, std::uint32_t buffer);

// Trace with no byte missing. A decoder must start afresh in each range.
struct TraceRange {
  std::uint64_t begin = 0, end = 0;       // equal if there is only a loss to report
  std::optional<GapCause> before, after;  // why trace is missing there, if any is
};

// In order; together they cover trace_bytes().
PTSB_EXPORT std::vector<TraceRange> unbroken_ranges(const Recording& recording,
                                                    std::uint32_t buffer);

// The CPU, errata, clock ratios and address filters, for libipt. Set `begin` and `end` yourself.
PTSB_EXPORT pt_config decoder_config(const Recording& recording);

// Converts between the TSC and perf time. Missing if the recording does not say how.
PTSB_EXPORT std::optional<pevent::TimeConv> time_conversion(const Recording& recording);

struct TracePacket : RawPacket {
  std::uint64_t offset = 0;
  std::size_t range = 0;  // index into unbroken_ranges()
  Bytes bytes;            // valid during the visit
  std::optional<Address>
      address;               // of a TIP or FUP, unless it is suppressed or cannot be worked out
  std::optional<Time> time;  // of a TSC, MTC or CYC packet, if it can be converted
};

// Visits all of the trace in order. Bytes before a range's first PSB are one `invalid` packet, and
// so are those from a byte that is no packet up to the next PSB. Those have no `size`; see `bytes`.
// A run of PAD packets comes as one.
PTSB_EXPORT void for_each_packet(const Recording& recording, std::uint32_t buffer,
                                 const std::function<void(const TracePacket&)>& visit);

}  // namespace ptsb
