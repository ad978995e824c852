// Places in the sideband, and spans of them.
#pragma once

#include <vector>

#include "sideband/items.hpp"

namespace ptsb::flow {

inline constexpr Time end_of_time{~0ULL};

// A place in the sideband: perf time if its records have times, else a count of records.
enum class Tick : std::uint64_t {};
inline constexpr Tick last_tick{~0ULL};

constexpr Tick saturated_sum(Tick tick, std::uint64_t more) {
  return more < ~raw(tick) ? Tick{raw(tick) + more} : last_tick;
}

// A segment began in [earliest, latest_begin] and ended by latest_end.
struct Interval {
  Tick earliest{}, latest_begin = last_tick, latest_end = last_tick;
  bool operator==(const Interval&) const = default;
};

// When a change took effect.
struct ChangeTiming {
  Tick tick{};
  Tick earliest{}, latest{};  // for other threads, whose records need not be in order with it
  std::uint32_t author = 0;   // the serial of the thread that was in the kernel for it, or 0
};

// Spans of time in which records were lost.
class LostSpans {
 public:
  void add(Tick from, Tick to);
  // Whether a record may be missing from [from, to].
  [[nodiscard]] bool overlaps(Tick from, Tick to) const;
  // As much as is needed to answer for spans that end after all of these.
  [[nodiscard]] LostSpans inherited() const;

 private:
  std::vector<std::pair<Tick, Tick>> spans_;  // disjoint and in order
};

}  // namespace ptsb::flow
