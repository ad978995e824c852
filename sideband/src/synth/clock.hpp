// The one time line that all CPUs of a story share.
#pragma once

#include <string>

#include "sideband/synth/options.hpp"
#include "synth/impossible.hpp"

namespace ptsb::synth {

class Clock {
 public:
  explicit Clock(const pevent::TimeConv& conversion) : conversion_(conversion) {}

  [[nodiscard]] Time now() const { return Time{now_}; }
  [[nodiscard]] pevent::Tsc tsc() const { return conversion_.to_tsc(now()); }

  // Holds the clock at `time` until pass().
  void set(Time time) {
    if (used_ && time < now()) throw Impossible("the time is already " + std::to_string(now_));
    now_ = raw(time);
    held_ = used_ = true;
  }
  void pass(std::uint64_t nanoseconds) {
    held_ = false;
    pass_unless_held(nanoseconds);
  }
  void pass_unless_held(std::uint64_t nanoseconds) {
    if (!held_) now_ += nanoseconds;
    used_ = true;
  }
  // Adds a nanosecond even to a held clock, so that two records get different times.
  void nudge() { ++now_; }

 private:
  pevent::TimeConv conversion_;
  std::uint64_t now_ = 1'000'000'000;
  bool held_ = false;
  bool used_ = false;
};

}  // namespace ptsb::synth
