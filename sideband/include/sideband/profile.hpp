// Where the instructions and the time of a recording went, and how long each call took.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sideband/flow.hpp"
#include "sideband/symbols.hpp"
#include "sideband/trace_clock.hpp"

namespace ptsb {

// Times are in nanoseconds, and do not overlap. Time in a gap is in none of them. They are 0 if
// TraceClock::resolution is.
struct Cost {
  std::uint64_t instructions = 0;
  std::uint64_t uncertain = 0;  // of the instructions
  std::uint64_t time = 0;       // running traced code
  std::uint64_t cycles = 0;     // in that time; 0 without CYC packets
  // In system calls and interrupts that the trace does not show. Unless
  // TraceClock::tells_off_cpu, it also holds the time off the CPU.
  std::uint64_t kernel_time = 0;
  std::uint64_t off_cpu_time = 0;

  [[nodiscard]] std::uint64_t duration() const { return time + kernel_time + off_cpu_time; }

  Cost& operator+=(const Cost& more) {
    instructions += more.instructions;
    uncertain += more.uncertain;
    time += more.time;
    cycles += more.cycles;
    kernel_time += more.kernel_time;
    off_cpu_time += more.off_cpu_time;
    return *this;
  }
  friend Cost operator-(const Cost& all, const Cost& part) {
    return {all.instructions - part.instructions,
            all.uncertain - part.uncertain,
            all.time - part.time,
            all.cycles - part.cycles,
            all.kernel_time - part.kernel_time,
            all.off_cpu_time - part.off_cpu_time};
  }
};

// Durations in nanoseconds. Its size grows with their range, and not with their number.
class PTSB_EXPORT Durations {
 public:
  // Durations within 1% of each other. None spans a power of two.
  struct Bucket {
    std::uint64_t longest = 0, count = 0;
  };

  void add(std::uint64_t duration, std::uint64_t count = 1);
  // Shortest first.
  [[nodiscard]] std::span<const Bucket> buckets() const { return buckets_; }
  [[nodiscard]] std::uint64_t count() const;
  // The duration of some call, that at least `percent` of them do not exceed. It is less than 1%
  // above the least such; 100 gives the maximum. Missing if there are none.
  [[nodiscard]] std::optional<std::uint64_t> percentile(double percent) const;

 private:
  std::vector<Bucket> buckets_;
};

// Its text is untrusted bytes. Names that ProfileOptions::by does not use are empty.
struct ProfileRow {
  std::string function;
  std::string binary;  // as the recording names it
  std::string file;    // the source; without debug information, the binary
  std::uint32_t line = 0;
  Thread thread;

  std::uint64_t calls = 0;
  std::uint64_t unsure_calls = 0;   // apart from `calls`: those that touch a gap or uncertain flow
  std::uint64_t inlined_calls = 0;  // of those two: stretches of inlined code
  Cost self;
  Cost total;  // with all that it called; recursion counts once
  // Of the `calls` whose end was seen. A call lasts until its caller goes on, so through tail
  // calls. One whose coroutine is parked has no end.
  Durations durations;
};

struct ProfiledCall {
  Thread thread;
  Time begin{}, end{};
  bool has_ended = true;  // if not, it went on after `end`
  Cost cost;
  std::vector<ProfileRow> functions;  // a profile of just this call
};

struct FunctionProfile {
  ProfileRow row;
  std::vector<ProfileRow> callers;  // each with the calls and the total of `row` that it caused
  std::vector<ProfileRow> callees;  // each with its calls from `row`, and their total
  // By duration, and then by instructions. They touch no gap and no uncertain flow.
  std::vector<ProfiledCall> slowest;
  std::optional<ProfiledCall> median;  // to compare those with
};

struct Profile {
  TraceClock clock;
  Cost all;
  std::uint64_t time_in_gaps = 0;
  std::vector<ProfileRow> rows;            // most self instructions first
  std::vector<FunctionProfile> functions;  // of ProfileOptions::focus, in the same order
};

struct ProfileOptions {
  // A line's calls are those that it makes. Those of the others are of their functions.
  enum class By : std::uint8_t { function, line, file, binary, thread };

  FlowOptions flow;
  By by = By::function;
  bool full_names = false;  // if not, functions of one binary with the same short_name() are one
  bool inlined = false;     // with By::function, inlined functions are rows too
  // With By::function, those that get a FunctionProfile. Inlined ones are asked too.
  std::function<bool(const Function&)> focus{};
  std::size_t slowest = 0;  // calls to list of each. Unless it is 0, the trace is decoded twice
  std::function<void(const Item&, const Flow&)> observe{};  // sees all that is decoded
  std::function<void(const Flow&)> finished{};  // sees the first flow after its last item
};

// The comms in the result point into `recording`.
PTSB_EXPORT Profile profile(const Recording& recording, const Symbols& symbols,
                            const ProfileOptions& options = {});

}  // namespace ptsb
