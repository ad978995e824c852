// Adds up what one thread has cost so far. The cost of any stretch is the difference of two
// readings.
#pragma once

#include <algorithm>

#include "sideband/call_stacks.hpp"
#include "sideband/profile.hpp"

namespace ptsb::profiles {

struct Reading {
  Cost cost;
  Time time{};
  std::uint64_t gaps = 0;  // gaps so far
};

class Meter {
 public:
  explicit Meter(const TraceClock& clock)
      : bus_ghz_(clock.source == TraceClock::Source::cyc ? clock.bus_ghz : 0),
        has_clock_(clock.resolution != 0) {}

  // Call these before the stack has seen the item, and end() after it has seen a batch.
  void begin(const Batch& batch);
  void end(const Batch& batch);
  void add(const Event& event);
  void add(const Gap& gap);

  // The thread has run traced code up to this point.
  const Reading& run_to(std::uint64_t instructions, Time time) {
    Cost& cost = now_.cost;
    if (instructions > cost.instructions) {
      if (is_uncertain_) cost.uncertain += instructions - cost.instructions;
      cost.instructions = instructions;
    }
    if (time > now_.time && away_ == Away::no) pass_time(time);
    return now_;
  }
  [[nodiscard]] const Reading& now() const { return now_; }
  [[nodiscard]] std::uint64_t time_in_gaps() const { return time_in_gaps_; }

 private:
  // Where the thread is until its next batch.
  enum class Away : std::uint8_t { no, in_kernel, in_gap, not_started };

  void pass_time(Time time);
  void lose_track();

  double bus_ghz_;
  bool has_clock_;  // if not, times are those of sideband records, and measure no flow
  Reading now_;
  Away away_ = Away::not_started;
  Ending last_ending_ = Ending::none;
  bool is_uncertain_ = false;
  std::uint8_t core_ratio_ = 0;
  std::uint64_t bus_time_ = 0;  // the sum of each time, multiplied by its core_ratio
  std::uint64_t delivered_ = 0, off_cpu_ = 0, time_in_gaps_ = 0;
};

}  // namespace ptsb::profiles
