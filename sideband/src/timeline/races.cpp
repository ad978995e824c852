#include "timeline/races.hpp"

namespace ptsb::flow {

void MappingRaces::mapped(Program& program, const ThreadLife* author, const SidebandRecord& record,
                          const model::Origin& origin, bool replaces) {
  constexpr std::size_t most_kept = 256;
  const ChangeTiming& timing = record.timing;
  auto& changes = recent_[&program];
  for (const RecentMapping& change : changes) {
    if (!change.races(author, timing.tick)) continue;
    // With two replacements in the other order, the code that ran may be in no version at all.
    const bool overlaps = change.begin < origin.end && origin.begin < change.end;
    if (overlaps ? replaces || change.replaces : replaces && change.replaces) {
      program.add_unordered(origin.begin, origin.end, timing.earliest);
    }
  }
  if (changes.size() == most_kept) changes.pop_front();
  // perf's synthesized mappings (tid 0) are older than any thread's records, so they race with
  // none.
  if (record.task.tid != Tid{0})
    changes.push_back({author, origin.begin, origin.end, timing.latest, replaces});
}

void MappingRaces::forked(const Program& parent, const ThreadLife* author, Program& child,
                          Tick tick) {
  for (const RecentMapping& change : recent_[&parent]) {
    if (change.replaces && change.races(author, tick)) {
      child.add_unordered(change.begin, change.end, Tick{0});
    }
  }
}

}  // namespace ptsb::flow
