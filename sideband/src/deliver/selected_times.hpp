// The times that FlowOptions selects, as sorted ranges with a hole between any two.
#pragma once

#include <algorithm>

#include "sideband/flow.hpp"

namespace ptsb::flow {

class SelectedTimes {
 public:
  explicit SelectedTimes(const FlowOptions& options)
      : is_limited_(options.from || options.to || !options.times.empty()) {
    std::vector<TimeRange> given = options.times;
    if (given.empty()) given.emplace_back();
    std::ranges::sort(given, {}, &TimeRange::from);
    for (TimeRange range : given) {
      range.from = std::max(range.from, options.from.value_or(range.from));
      range.to = std::min(range.to, options.to.value_or(range.to));
      if (range.from > range.to) continue;
      if (ranges_.empty() ||
          (range.from > ranges_.back().to && raw(range.from) - raw(ranges_.back().to) > 1)) {
        ranges_.push_back(range);
      } else {
        ranges_.back().to = std::max(ranges_.back().to, range.to);
      }
    }
  }

  [[nodiscard]] bool is_limited() const { return is_limited_; }
  // The ranges that do not end before `time`.
  [[nodiscard]] std::span<const TimeRange> since(Time time) const {
    return {std::ranges::lower_bound(ranges_, time, {}, &TimeRange::to), ranges_.end()};
  }
  [[nodiscard]] bool overlaps(Time earliest, Time latest) const {
    if (!is_limited_) return true;
    const auto later = since(earliest);
    return !later.empty() && later.front().from <= latest;
  }
  [[nodiscard]] bool has_hole_between(Time earliest, Time latest) const {
    if (ranges_.size() < 2) return false;
    const auto after = std::ranges::upper_bound(ranges_.begin() + 1, ranges_.end(), earliest, {},
                                                &TimeRange::from);
    return after != ranges_.end() && after[-1].to < latest;
  }

 private:
  std::vector<TimeRange> ranges_;
  bool is_limited_;
};

}  // namespace ptsb::flow
