// When a real program read a clock, so that its timestamps can be put on the story's clock.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "sideband/synth/options.hpp"

namespace ptsb::synth {

// The TSC, CLOCK_MONOTONIC and CLOCK_REALTIME at one moment.
using RealTime = std::array<std::uint64_t, 3>;
RealTime real_time();

class ClockReadings {
 public:
  // The program read a clock between `start` and now, which is `time` in the story.
  void add(const RealTime& start, Time time) { readings_.push_back({start, real_time(), time}); }
  // Nothing if no reading can have given this timestamp.
  [[nodiscard]] std::optional<Time> time_of(std::uint64_t timestamp) const;

 private:
  struct Reading {
    RealTime start, end;
    Time time;
  };
  std::vector<Reading> readings_;
};

}  // namespace ptsb::synth
