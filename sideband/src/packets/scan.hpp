// The first stage of decoding. It reads trace bytes, keeps the packets that a walker needs, and
// cuts them into segments. It needs no code and no sideband, and later stages never change its
// result.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "packets/trace_config.hpp"
#include "timeline/tick.hpp"

namespace ptsb::flow {

// A decoded TNT, TIP or timing packet. Up to eight short TNT packets in a row become one of these.
struct Packet {
  enum class Kind : std::uint8_t {
    tnt,  // `count` TNT bits, the oldest in the top bit of `value`
    // `value` is the target. A TIP can be deferred, so up to `count` of the TNT bits before it may
    // belong to later branches.
    tip,
    timestamp,  // `value` is the time of a TSC or MTC packet
    cyc_time,   // `value` is a time estimated from CYC packets
  };

  std::uint64_t value;
  std::uint32_t offset;  // from Scan::base
  Kind kind;
  std::uint8_t count;

  [[nodiscard]] bool is_branch() const { return kind == Kind::tnt || kind == Kind::tip; }
};

// Trace in one privilege level and one execution mode, with no PSB and no event inside. It is the
// unit that is given a thread and walked.
struct Segment {
  enum class Start : std::uint8_t {
    continues,  // flow goes straight on from the segment before
    enabled,    // TIP.PGE
    resync,     // at the first address after lost trace, or at the start of the scan
  };
  enum class End : std::uint8_t {
    at_last_packet,  // nothing is known of what ran after the last packet
    at_address,      // flow runs on up to the address `end`, which a FUP names
    interrupted,     // the same, and an interrupt or abort then takes it elsewhere
    disabled,        // TIP.PGD: flow runs on to a branch out of traced code, to `end` if known
    at_ptwrite,      // flow runs on through the next PTWRITE instruction
  };

  std::span<const Packet> packets;
  std::uint64_t offset = 0, end_offset = 0;  // of the packets that open and close it
  std::optional<Address> begin;  // its first IP; if missing, where the segment before stopped
  std::optional<Address> end;    // see End
  // It began between `earliest` and `latest_begin`, and had ended by `latest_end`.
  Time earliest{}, latest_begin = end_of_time, latest_end = end_of_time;
  Time last_timestamp{};  // the last one before its end
  Time time{};            // the best estimate of its start
  Start start_kind = Start::resync;
  End end_kind = End::at_last_packet;
  Mode mode = Mode::bits64;
  bool kernel = false;
  bool after_loss = false;    // nothing is known of what ran just before it
  bool guesses_mode = false;  // no packet has stated the mode since tracing restarted
  bool after_psb = false;     // the first after a PSB, which empties the return stack
  bool needs_libipt = false;  // its PSB period has a rare packet, an erratum or an error
  bool aborted = false;       // ends in a transaction abort
  bool damaged = false;       // damaged bytes follow, and may have begun inside it
};

// An event or a gap that the packets show between two segments.
struct TraceEvent {
  // Which of the two segments ran in the same thread as the event.
  enum class Owner : std::uint8_t { previous, next, unknown };

  std::uint32_t segments_before = 0;
  Owner owner = Owner::unknown;
  std::variant<Event::Kind, GapCause> what;
  std::optional<Address> from, to;
  std::uint64_t value = 0;
  std::uint64_t offset = 0;
  Time time{};
  std::string_view detail;  // points to a string literal
};

// A TSC packet. The processor writes one whenever the kernel starts the trace, so they show pauses.
struct TscPacket {
  std::uint64_t offset = 0;  // of the packet, or of its PSB
  Time time{};
  Time before{};  // the timestamp before it; 0 if there is none, or if this one is in a PSB+
};

// The segments point into `packets`, so a Scan may be moved but must not be copied.
struct Scan {
  std::uint64_t base = 0;  // the offset of the first byte in its buffer
  std::vector<Packet> packets;
  std::vector<Segment> segments;
  std::vector<TraceEvent> events;
  std::vector<TscPacket> tsc_packets;
  Time last_timestamp{};
  std::uint64_t libipt_bytes = 0;  // in the PSB periods that need libipt's walker
};

struct ScanInput {
  Bytes trace;  // starts with a PSB, or where tracing was started after a loss
  // The bytes to scan. After them `trace` holds only the next PSB+, whose FUP says where the last
  // segment ends.
  std::size_t size = 0;
  std::uint64_t base = 0;
  Tsc reference{};  // a TSC value close by, for the top byte that TSC packets lack
  // No segment runs across these offsets in the buffer. They are in order, and after `base`.
  std::span<const std::uint64_t> cuts{};
};

// Fills `scan`. Returns whether tracing is still enabled at the end of an input that no PSB
// follows.
bool scan_trace(const ScanInput& input, const TraceConfig& config, Scan& scan);

// The time in the PSB+ that `trace` starts with; 0 if there is no such time or PSB.
Time psb_time(Bytes trace, Tsc reference, const TraceConfig& config);

}  // namespace ptsb::flow
