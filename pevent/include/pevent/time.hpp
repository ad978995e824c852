// perf's clock and the time stamp counter.
#pragma once

#include "pevent/record.hpp"

namespace pevent {

// The TIME_CONV record, and the conversion that it describes.
struct TimeConv {
  static constexpr RecordType type = RecordType::time_conv;
  std::uint64_t time_shift = 0, time_mult = 0, time_zero = 0;
  std::uint64_t time_cycles = 0, time_mask = 0;
  bool cap_user_time_zero = true;
  bool cap_user_time_short = false;  // the counter is narrow: cycles and mask apply
  bool extended = true;              // false for the 32-byte record, which ends after time_zero
  std::uint16_t misc = 0;

  // The conversions need this to hold.
  [[nodiscard]] constexpr bool usable() const {
    return cap_user_time_zero && time_mult != 0 && time_shift < 64;
  }

  [[nodiscard]] constexpr Time to_time(Tsc tsc) const {
    std::uint64_t cycles = raw(tsc);
    if (cap_user_time_short) cycles = time_cycles + ((cycles - time_cycles) & time_mask);
    const std::uint64_t low = cycles & ((std::uint64_t{1} << time_shift) - 1);
    return Time{time_zero + (cycles >> time_shift) * time_mult + ((low * time_mult) >> time_shift)};
  }

  [[nodiscard]] constexpr Tsc to_tsc(Time time) const {
    const std::uint64_t since = raw(time) - time_zero;
    return Tsc{((since / time_mult) << time_shift) +
               ((since % time_mult) << time_shift) / time_mult};
  }
};

}  // namespace pevent
