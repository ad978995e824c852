// Moves records from perf's clock to the time stamp counter's.
#pragma once

#include "pevent/time.hpp"

struct perf_event_mmap_page;

namespace pevent {

// The conversion that the kernel publishes in the first page of a live event's ring, read under the
// page's sequence lock. A recording's is Reader::time_conv().
PEVENT_EXPORT Result<TimeConv> read_time_conv(const perf_event_mmap_page& page);

// Replaces perf's time with the TSC plus a signed offset, such as a guest's from its host.
struct PEVENT_EXPORT TscClock {
  TimeConv conversion{};
  std::int64_t offset = 0;

  // 0 and all ones, which stand for no time, stay. Fails if the result is not between them.
  [[nodiscard]] Result<Time> convert(Time time) const;

  // Puts the record's bytes in `target` with their times converted: that of a sample or a trailer,
  // and that in the body of FORK, EXIT, the THROTTLEs and the like. `target` has the size of
  // record.bytes, and is either those very bytes or room for a copy. On failure it is as it was.
  Result<void> rewrite(const Record& record, std::span<std::uint8_t> target) const;

  // What a TIME_CONV record says once its recording has been rewritten.
  [[nodiscard]] TimeConv new_conversion() const {
    return {.time_shift = 0, .time_mult = 1, .time_zero = static_cast<std::uint64_t>(offset)};
  }
};

}  // namespace pevent
