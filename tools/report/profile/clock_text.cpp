#include "report/profile/clock_text.hpp"

#include <fmt/core.h>

#include <boost/algorithm/string/case_conv.hpp>

namespace ptsb::report {
namespace {

// With at most three digits, of which the last is worth at least `step`.
std::string rounded_duration(std::uint64_t nanoseconds, std::uint64_t step) {
  const auto steps = [&] { return nanoseconds / step + (nanoseconds % step >= (step + 1) / 2); };
  while (steps() >= 1000) step *= 10;
  const double value = static_cast<double>(steps()) * static_cast<double>(step);
  const char* name = "ns";
  double unit = 1;
  for (const char* larger : {"us", "ms", "s"}) {
    if (value < 1000 * unit) break;
    name = larger;
    unit *= 1000;
  }
  int decimals = 0;
  for (; static_cast<double>(step) < unit; step *= 10) ++decimals;
  return fmt::format("{:.{}f}{}", value / unit, decimals, name);
}

}  // namespace

ClockText::ClockText(const TraceClock& clock) : clock_(clock), step_(clock.resolution != 0) {
  while (step_ < clock.resolution && step_ < UINT64_MAX / 10) step_ *= 10;
}

std::string ClockText::of(std::uint64_t nanoseconds) const {
  if (step_ == 0) return "";
  return nanoseconds < step_ ? '<' + rounded_duration(step_, step_)
                             : rounded_duration(nanoseconds, step_);
}

std::string ClockText::change(std::uint64_t from, std::uint64_t to) const {
  const std::uint64_t size = std::max(from, to) - std::min(from, to);
  // Each of the two can be off by a step of the clock.
  if (step_ == 0 || size < step_ || size <= 2 * clock_.resolution) return "";
  return (to > from ? '+' : '-') + of(size);
}

std::string ClockText::description() const {
  using enum TraceClock::Source;
  if (step_ == 0) {
    return fmt::format(
        "No times: the trace has {} timestamps. Record with perf's default timing.\n",
        clock_.source == none ? "no" : "too few");
  }
  return fmt::format("The clock steps by about {} ({} packets), so times are to {} at best.{}\n",
                     rounded_duration(clock_.resolution, 1),
                     boost::to_upper_copy(std::string(name(clock_.source))),
                     rounded_duration(step_, step_),
                     clock_.source == cyc ? "" : " For finer ones, record with cyc=1.");
}

}  // namespace ptsb::report
