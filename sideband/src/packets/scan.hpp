// A stretch of trace, reduced to what walking needs and cut into segments. Needs no code.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "packets/trace_config.hpp"
#include "timeline/tick.hpp"

namespace ptsb::flow {

struct Step {
  enum class Kind : std::uint8_t {
    bits,      // `count` taken/not-taken bits, the oldest in the top bit of `value`
    target,    // of an indirect branch; up to `count` of the bits before it may come after it
    stamp,     // a time that the processor stated
    estimate,  // a time worked out from cycle counts
  };

  std::uint64_t value;
  std::uint32_t offset;  // from Scan::base
  Kind kind;
  std::uint8_t count;

  [[nodiscard]] bool is_branch() const { return kind == Kind::bits || kind == Kind::target; }
};

// Trace with one privilege level and mode, and no event inside.
struct Segment {
  enum class Entry : std::uint8_t {
    flows_on,  // straight from the segment before
    enabled,   // from untraced code
    fresh,     // after a loss, or at the start
  };
  enum class Exit : std::uint8_t {
    last_step,    // nothing is known of what follows the last step
    reaches,      // runs on up to `end`
    interrupted,  // the same, and is then taken elsewhere
    leaves,       // runs on to a branch out of traced code, to `end` if that is known
    ptwrite,      // runs on through the next PTWRITE
  };

  std::span<const Step> steps;
  std::uint64_t offset = 0, end_offset = 0;  // of the packets that open and close it
  std::optional<Address> begin;              // missing: wherever the segment before it stopped
  std::optional<Address> end;
  // It began in [earliest, latest_begin] and ended by latest_end.
  Time earliest{}, latest_begin = end_of_time, latest_end = end_of_time;
  Time last_stamp{};  // before its end
  Time time{};        // the best estimate of its start
  Entry entry = Entry::fresh;
  Exit exit = Exit::last_step;
  Mode mode = Mode::bits64;
  bool kernel = false;
  bool after_loss = false;    // nothing is known of what ran just before it
  bool guesses_mode = false;  // no packet has stated the mode since tracing restarted
  bool synced = false;        // the first after a PSB, which empties the return stack
  bool unusual = false;       // lies in a PSB period with a rare packet, an erratum or an error
  bool aborted = false;       // ends in a transaction abort
  bool damaged = false;       // damage follows, and may have begun inside it
};

// An event or a gap between two segments.
struct Mark {
  enum class Owner : std::uint8_t { previous, next, unknown };

  std::uint32_t position = 0;  // how many segments come before it
  Owner owner = Owner::unknown;
  std::variant<Event::Kind, GapCause> what;
  std::optional<Address> from, to;
  std::uint64_t value = 0;
  std::uint64_t offset = 0;
  Time time{};
  std::string_view detail;  // a literal
};

// A TSC packet. Each start of tracing writes one.
struct Timestamp {
  std::uint64_t offset = 0;  // of the packet, or of its PSB
  Time time{};
  Time before{};  // the stamp before it; 0 if there is none, or if this one is in a PSB+
};

struct Scan {
  std::uint64_t base = 0;  // the offset of the first byte in its buffer
  std::vector<Step> steps;
  std::vector<Segment> segments;
  std::vector<Mark> marks;
  std::vector<Timestamp> timestamps;
  Time last_stamp{};
  std::uint64_t unusual_bytes = 0;
};

struct ScanInput {
  Bytes trace;           // starts with a PSB, or where tracing was started after a loss
  std::size_t size = 0;  // to scan; what follows is only the next PSB+, which says where flow ends
  std::uint64_t base = 0;
  Tsc reference{};  // some time close by, for the top byte that TSC packets lack
};

// Whether tracing is still on at the end of an input that has no further PSB.
bool scan_trace(const ScanInput& input, const TraceConfig& config, Scan& scan);

// The time in the PSB+ that `trace` starts with; 0 if there is no such time or PSB.
Time psb_time(Bytes trace, Tsc reference, const TraceConfig& config);

}  // namespace ptsb::flow
