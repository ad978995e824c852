// Durations as text, with no digit that the recording's clock cannot tell.
#pragma once

#include <optional>
#include <string>

#include "sideband/trace_clock.hpp"

namespace ptsb::report {

class ClockText {
 public:
  explicit ClockText(const TraceClock& clock);

  // "52.1ms", or "<1us". These are empty if the recording cannot tell time.
  [[nodiscard]] std::string of(std::uint64_t nanoseconds) const;
  [[nodiscard]] std::string of(std::optional<std::uint64_t> nanoseconds) const {
    return nanoseconds ? of(*nanoseconds) : "";
  }
  [[nodiscard]] std::string unless_zero(std::uint64_t nanoseconds) const {
    return nanoseconds != 0 ? of(nanoseconds) : "";
  }
  // "+52.1ms". Also empty if the clock cannot tell the two apart.
  [[nodiscard]] std::string change(std::uint64_t from, std::uint64_t to) const;
  // The least duration that is shown: a power of ten, or 0.
  [[nodiscard]] std::uint64_t step() const { return step_; }
  // A whole line.
  [[nodiscard]] std::string description() const;

 private:
  TraceClock clock_;
  std::uint64_t step_ = 0;
};

}  // namespace ptsb::report
