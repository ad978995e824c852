// The first stage of decoding. It reads trace bytes, keeps the packets that a walker needs, and
// cuts them into segments. It needs no code and no sideband, and later stages never change its
// result.
#pragma once

#include <boost/container/vector.hpp>
#include <optional>
#include <span>
#include <vector>

#include "packets/trace_config.hpp"
#include "timeline/tick.hpp"

namespace ptsb::flow {

// The last TNT packet. A processor may hold TIPs back while a TNT fills, and send them after it.
// The last bits of that TNT are then of branches that ran after the TIP's.
struct alignas(4) LastTnt {
  // Stands for a long TNT packet, whose bits are not kept.
  static constexpr std::uint8_t too_long = 1;

  std::uint8_t count = 0;   // 0 if a packet has come since that no TIP is held back across
  std::uint8_t packet = 0;  // its one byte, or `too_long`
  bool is_full = false;

  // The packet, or 0 if the next TIP cannot have been deferred. A TNT is sent early only if another
  // packet forces it out, and that packet comes last: before the next TNT, it is the TIP itself.
  [[nodiscard]] std::uint8_t if_it_overtook_tip(bool tip_is_before_tnt) const {
    return is_full || !tip_is_before_tnt ? packet : 0;
  }
};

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
  std::uint8_t overtaken_by;  // of a TIP; see LastTnt::if_it_overtook_tip()

  [[nodiscard]] bool is_branch() const { return kind == Kind::tnt || kind == Kind::tip; }
};

// It can grow over packets that have been written to its spare room.
using Packets = boost::container::vector<Packet>;

// Trace in one privilege level and one execution mode, with no PSB and no event inside. It is the
// unit that is given a thread and walked.
struct Segment {
  enum class Start : std::uint8_t {
    continues,  // flow goes straight on from the segment before
    enabled,    // TIP.PGE
    resync,     // at the first address after lost trace, or at the start of the scan
  };
  enum class End : std::uint8_t {
    at_last_packet,      // nothing is known of what ran after the last packet
    at_address,          // flow runs on up to the address `end`, which a FUP names
    interrupted,         // the same, and an interrupt or abort then takes it elsewhere
    disabled,            // TIP.PGD: flow runs on to a branch out of traced code, to `end` if known
    at_ptwrite,          // flow runs on through the next PTWRITE instruction
    after_instructions,  // flow runs on for `last_instructions`
  };

  std::span<const Packet> packets;
  std::uint64_t offset = 0, end_offset = 0;  // of the packets that open and close it
  std::optional<Address> begin;  // its first IP; if missing, where the segment before stopped
  std::optional<Address> end;    // see End
  // It began between `earliest` and `latest_begin`, and had ended by `latest_end`.
  Time earliest{}, latest_begin = end_of_time, latest_end = end_of_time;
  Time last_timestamp{};        // the last one before its end
  Time time{}, end_time{};      // the best estimates of its start and its end
  std::uint32_t opened_at = 0;  // `offset` as in a Packet, before any cut moved it
  Start start_kind = Start::resync;
  End end_kind = End::at_last_packet;
  Mode mode = Mode::bits64;
  bool kernel = false;
  bool after_loss = false;     // nothing is known of what ran just before it
  bool guesses_mode = false;   // no packet has stated the mode since tracing restarted
  bool after_psb = false;      // the first after a PSB, which empties the return stack
  bool aborted = false;        // ends in a transaction abort
  bool damaged = false;        // damaged bytes follow, and may have begun inside it
  bool then_disabled = false;  // TIP.PGD follows the FUP that interrupts it
  bool then_int = false;       // a CFE says that the FUP that interrupts it names an INT n that ran
  bool enters_guest = false;   // that, and no TIP.PGD, is what has disabled it
  bool then_pip = false;       // a PIP lies between its last branch and its TIP.PGD
  std::uint8_t overtaken_by = 0;  // as in a Packet, if it starts at a TIP after lost trace
  std::uint8_t core_ratio = 0;
  std::uint16_t last_instructions = 0;

  [[nodiscard]] bool ends_at_address() const {
    return end_kind == End::at_address || end_kind == End::interrupted;
  }
};

// An event or a gap that the packets show between two segments. The most frequent two get none: a
// segment itself says whether a TIP.PGE starts it, and a TIP.PGD ends it.
struct TraceEvent {
  // Which of the two segments ran in the same thread as the event.
  enum class Owner : std::uint8_t { previous, next, unknown };
  using What = std::variant<Event::Kind, GapCause>;

  std::uint32_t segments_before = 0;
  Owner owner = Owner::unknown;
  What what;
  std::optional<Address> from, to;
  std::uint64_t value = 0;
  std::uint64_t offset = 0;
  Time time{};                            // the best estimate
  Time earliest{}, latest = end_of_time;  // the timestamps around it
  std::string_view detail;                // points to a string literal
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
  Packets packets;
  std::vector<Segment> segments;
  std::vector<TraceEvent> events;
  std::vector<TscPacket> tsc_packets;
  Time last_timestamp{};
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
