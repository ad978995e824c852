#include "flow/timeline/races.hpp"

namespace ptsb::flow {

void Races::mapped(ProcessLife& process, const ThreadLife* author, const SidebandRecord& record,
                   const model::Origin& origin, bool replaces) {
  constexpr std::size_t most_kept = 256;
  const Moment& moment = record.moment;
  auto& changes = unsettled_[&process];
  for (const Unsettled& change : changes) {
    if ((replaces || change.replaces) && change.races(author, moment.tick) &&
        change.begin < origin.end && origin.begin < change.end) {
      process.disorder.add(moment.earliest, moment.tick);
    }
  }
  if (changes.size() == most_kept) changes.pop_front();
  // What perf found mapped at the start is older than any thread's own record.
  if (record.task.tid != Tid{0})
    changes.push_back({author, origin.begin, origin.end, moment.latest, replaces});
}

void Races::forked(const ProcessLife& parent, const ThreadLife* author, ProcessLife& child,
                   Tick tick) {
  child.disorder = parent.disorder.inherited();
  for (const Unsettled& change : unsettled_[&parent]) {
    if (change.replaces && change.races(author, tick)) child.disorder.add(Tick{0}, tick);
  }
}

}  // namespace ptsb::flow
