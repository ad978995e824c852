#include "timeline/tick.hpp"

#include <algorithm>

namespace ptsb::flow {

void LostSpans::add(Tick from, Tick to) {
  while (!spans_.empty() && spans_.back().second >= from) {
    from = std::min(from, spans_.back().first);
    to = std::max(to, spans_.back().second);
    spans_.pop_back();
  }
  spans_.emplace_back(from, to);
}

LostSpans LostSpans::inherited() const {
  LostSpans latest;
  latest.spans_.assign(spans_.size() > 2 ? spans_.end() - 2 : spans_.begin(), spans_.end());
  return latest;
}

bool LostSpans::overlaps(Tick from, Tick to) const {
  const auto span = std::partition_point(spans_.begin(), spans_.end(),
                                         [&](const auto& lost) { return lost.second <= from; });
  return span != spans_.end() && span->first < to;
}

}  // namespace ptsb::flow
