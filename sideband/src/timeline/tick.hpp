// Ticks are the timeline's clock. They work whether or not the records have timestamps.
#pragma once

#include <vector>

#include "sideband/items.hpp"

namespace ptsb::flow {

inline constexpr Time end_of_time{~0ULL};

// Perf time if the records have times. Otherwise a record's position in the sorted sideband.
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

// When a change to an address space took effect.
struct ChangeTiming {
  Tick tick{};
  Tick earliest{}, latest{};  // the bounds as other threads may have seen it
  std::uint32_t author = 0;   // the serial of the thread that made it, or 0
};

// The spans of ticks in which sideband records were lost.
class LostSpans {
 public:
  void add(Tick from, Tick to);
  // Whether a record may be missing from [from, to].
  [[nodiscard]] bool overlaps(Tick from, Tick to) const;
  // For a forked child: only the last spans, which is enough for queries that end after the fork.
  [[nodiscard]] LostSpans inherited() const;

 private:
  std::vector<std::pair<Tick, Tick>> spans_;  // disjoint and in order
};

}  // namespace ptsb::flow
