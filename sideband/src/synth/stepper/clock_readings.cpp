#include "synth/stepper/clock_readings.hpp"

#include <algorithm>
#include <chrono>

namespace ptsb::synth {
namespace {

template <class RealClock>
std::uint64_t nanoseconds_of() {
  return static_cast<std::uint64_t>(
      std::chrono::nanoseconds(RealClock::now().time_since_epoch()).count());
}

}  // namespace

RealTime real_time() {
  RealTime now{0, nanoseconds_of<std::chrono::steady_clock>(),
               nanoseconds_of<std::chrono::system_clock>()};
#ifdef __x86_64__
  now[0] = __builtin_ia32_rdtsc();
#endif
  return now;
}

std::optional<Time> ClockReadings::time_of(std::uint64_t timestamp) const {
  for (std::size_t clock = 0; clock < RealTime().size(); ++clock) {
    const auto found = std::ranges::partition_point(
        readings_, [&](const Reading& reading) { return reading.end[clock] < timestamp; });
    if (found != readings_.end() && found->start[clock] <= timestamp) return found->time;
  }
  return {};
}

}  // namespace ptsb::synth
