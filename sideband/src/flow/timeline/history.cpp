#include "flow/timeline/history.hpp"

#include <algorithm>

namespace ptsb::flow {

void History::add(Version version, bool replaces) {
  if (replaces) epoch_starts_.push_back(versions_.size());
  version.epoch = static_cast<std::uint32_t>(epoch_starts_.size() - 1);
  version.born = version.cause == Version::Cause::exec ? version.moment.tick : last().born;
  version.moment.tick = std::max(version.moment.tick, last().moment.tick);
  version.moment.earliest = std::max(version.moment.earliest, last().moment.earliest);
  versions_.push_back(std::move(version));
}

bool History::replaced_by(const model::Origin& origin) const {
  // Every child of a process can cover all that it inherits. A needless epoch does no harm.
  constexpr std::size_t most_compared = 256;
  std::size_t compared = 0;
  return last().space.any_of(
      [&](const model::Mapping& mapping) {
        return ++compared > most_compared || !model::same_code(*mapping.origin, origin);
      },
      origin.begin, origin.end);
}

const Version& History::last_with(Tick Moment::*member, Tick at_most) const {
  return std::partition_point(versions_.begin() + 1, versions_.end(), [&](const Version& version) {
    return version.moment.*member <= at_most;
  })[-1];
}

void History::choose(const Interval& when, std::uint32_t thread, Choices& choices) const {
  const auto is_own = [&](const Version& v) { return thread != 0 && v.moment.author == thread; };
  // An exec ends every other thread.
  const auto is_concurrent = [&](const Version& v) {
    return !is_own(v) && v.cause != Version::Cause::exec;
  };

  choices.versions.clear();
  choices.complete = true;
  choices.may_change_inside = false;
  std::uint32_t epoch = at(when.earliest).epoch;
  for (std::size_t back = 1; epoch > 0 && is_concurrent(epoch_start(epoch)) &&
                             epoch_start(epoch).moment.latest > when.earliest;
       --epoch) {
    if (++back > most_choices) {
      choices.complete = false;
      break;
    }
  }

  const Version& newest = last_with(&Moment::earliest, when.latest_end);
  for (; epoch < newest.epoch; ++epoch) {
    const Version& next = epoch_start(epoch + 1);
    choices.versions.push_back(&next - 1);
    // A thread's own change falls between two of its segments.
    if (is_own(next) ? next.moment.tick > when.latest_begin : !is_concurrent(next)) return;
    choices.may_change_inside = choices.may_change_inside || !is_own(next);
    if (choices.versions.size() == most_choices) {
      choices.complete = false;
      return;
    }
  }
  choices.versions.push_back(&newest);
}

void Losses::add(Tick from, Tick to) {
  while (!spans_.empty() && spans_.back().second >= from) {
    from = std::min(from, spans_.back().first);
    to = std::max(to, spans_.back().second);
    spans_.pop_back();
  }
  spans_.emplace_back(from, to);
}

Losses Losses::inherited() const {
  Losses latest;
  latest.spans_.assign(spans_.size() > 2 ? spans_.end() - 2 : spans_.begin(), spans_.end());
  return latest;
}

bool Losses::touch(Tick from, Tick to) const {
  const auto span = std::partition_point(spans_.begin(), spans_.end(),
                                         [&](const auto& lost) { return lost.second <= from; });
  return span != spans_.end() && span->first < to;
}

}  // namespace ptsb::flow
