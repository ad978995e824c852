#include "timeline/jit_history.hpp"

#include <algorithm>

#include "code/jitdump.hpp"

namespace ptsb::flow {
namespace {

// NTP steers CLOCK_MONOTONIC by up to half of this, in parts of the time that has passed.
constexpr std::uint64_t drift_divisor = 1000;

// When the program first had memory at an address; 0 if it never had.
Tick first_mapped(const Program& program, Address address) {
  const auto& versions = program.mapped.versions();
  const auto first = std::partition_point(versions.begin(), versions.end(), [&](const Version& v) {
    return v.space.find(address) == nullptr;
  });
  return first != versions.end() ? first->moment.tick : Tick{0};
}

// A jitdump's own clock counts nanoseconds from an unknown start. Each load comes after the dump's
// announcement, after the mapping that holds it, and before the end of the program. Each of those
// bounds carries over to the other loads, since the time between two loads is known.
std::vector<Moment> bounded_moments(const Program& program, std::span<const code::JitLoad> loads,
                                    Tick announced, Tick end) {
  std::vector<Moment> moments(loads.size());
  const auto time_to = [&](std::size_t i) {
    return loads[i].timestamp - std::min(loads[i].timestamp, loads[i - 1].timestamp);
  };
  const auto longest = [&](std::size_t i) {
    return raw(saturated_sum(Tick{time_to(i)}, time_to(i) / drift_divisor + 1));
  };
  const auto shortest = [&](std::size_t i) { return time_to(i) - time_to(i) / drift_divisor; };

  for (std::size_t i = 0; i < loads.size(); ++i) {
    Tick& earliest = moments[i].earliest;
    earliest = std::max(announced, first_mapped(program, loads[i].origin->begin));
    // A record that perf made up for a running process has no time, and so bounds nothing.
    if (i != 0 && moments[i - 1].earliest != Tick{0}) {
      earliest = std::max(earliest, saturated_sum(moments[i - 1].earliest, shortest(i)));
    }
  }
  const auto less = [](Tick tick, std::uint64_t time) {
    return tick == last_tick ? tick : Tick{raw(tick) - std::min(raw(tick), time)};
  };
  moments.back().latest = end;
  for (std::size_t i = loads.size() - 1; i > 0; --i) {
    Moment& before = moments[i - 1];
    before.latest = less(moments[i].latest, shortest(i));
    before.earliest = std::max(before.earliest, less(moments[i].earliest, longest(i)));
  }
  for (Moment& moment : moments) moment.tick = moment.earliest;
  return moments;
}

}  // namespace

void JitHistories::mapped(Program& program, const model::Origin& origin, Tick tick) {
  if (!code::is_jitdump_name(origin.name)) return;
  Known& known = known_[&program];
  if (known.names.insert(origin.name).second) {
    known.dumps.push_back({tick, finder_.jit_loads(origin)});
  }
}

void JitHistories::forked(const Program& parent, const Program& child) {
  if (known_.contains(&parent)) known_[&child].parent = &parent;
}

void JitHistories::ended(const Program& program, Tick tick) {
  if (const auto known = known_.find(&program); known != known_.end()) known->second.end = tick;
}

void JitHistories::fill(Program& program, Tick last) {
  const auto found = known_.find(&program);
  if (found == known_.end()) return;
  const Known& known = found->second;
  if (known.parent != nullptr) inherit(*known.parent, program);
  std::vector<Load> loads;
  for (const Dump& dump : known.dumps) add_loads(program, dump, known.end, last, loads);
  std::stable_sort(loads.begin(), loads.end(),
                   [](const Load& a, const Load& b) { return a.moment.tick < b.moment.tick; });
  for (const Load& load : loads) {
    program.jit.add({.space = program.jit.last().space.with(load.origin),
                     .moment = load.moment,
                     .time = Time{timed_ ? raw(load.moment.tick) : 0}},
                    *load.origin);
  }
}

void JitHistories::add_loads(const Program& program, const Dump& dump, Tick end, Tick last,
                             std::vector<Load>& loads) const {
  if (dump.loads.empty()) return;
  std::vector<Moment> moments;
  if (timed_ && !dump.loads[0].clock_is_tsc) {
    moments = bounded_moments(program, dump.loads, dump.announced, end);
    // Bounds that contradict each other show that the clock does not count nanoseconds.
    if (moments.back().earliest > std::min(end, last)) moments.clear();
  }
  for (std::size_t i = 0; i < dump.loads.size(); ++i) {
    const code::JitLoad& load = dump.loads[i];
    Moment moment{dump.announced, dump.announced, last_tick};
    if (!moments.empty()) moment = moments[i];
    if (load.clock_is_tsc && clock_) {
      moment.tick = moment.earliest = moment.latest =
          Tick{raw(clock_->to_time(Tsc{load.timestamp}))};
    }
    loads.push_back({moment, load.origin});
  }
}

// A load that may have come before the fork or after it leaves its addresses in doubt.
void JitHistories::inherit(const Program& parent, Program& child) {
  constexpr std::uint32_t most_noted = 64;
  const Tick fork = child.began().tick;
  const VersionRange range = parent.jit.during({fork, fork, fork}, 0);
  child.jit = History({.space = parent.jit[range.newest].space,
                       .moment = {},
                       .time = child.mapped[0].time,
                       .record_offset = child.mapped[0].record_offset});
  std::uint32_t noted = 0;
  for (std::uint32_t number = parent.jit[range.newest].last_replacement; number > range.oldest;
       number = parent.jit[number - 1].last_replacement) {
    const model::Origin& load = *parent.jit[number].added;
    if (++noted > most_noted) return child.add_unordered(Address{0}, Address{~0ULL}, Tick{0});
    child.add_unordered(load.begin, load.end, Tick{0});
  }
}

}  // namespace ptsb::flow
