#include "timeline/jit_history.hpp"

#include <algorithm>

#include "code/jitdump.hpp"

namespace ptsb::flow {
namespace {

// NTP changes the rate of CLOCK_MONOTONIC by at most 1 in 2000. This allows for twice that.
constexpr std::uint64_t drift_divisor = 1000;

// Bounds the perf time of each load in a jitdump whose clock counts nanoseconds from an unknown
// start. The first load is after the dump was mapped, and the last is before the program's `end`.
// The distances between loads then bound the others. The mapping of the code itself is no bound,
// since code can be logged before it is made executable.
std::vector<ChangeTiming> bounded_timings(std::span<const code::JitLoad> loads, Tick mapped_at,
                                          Tick end) {
  const auto [first, last] = std::ranges::minmax_element(loads, {}, &code::JitLoad::timestamp);
  const auto at_least = [](std::uint64_t time) { return time - time / drift_divisor; };
  std::vector<ChangeTiming> timings;
  timings.reserve(loads.size());
  for (const code::JitLoad& load : loads) {
    // perf synthesizes the mappings of a running process with time 0, which bounds nothing.
    const Tick earliest =
        mapped_at == Tick{0}
            ? mapped_at
            : saturated_sum(mapped_at, at_least(load.timestamp - first->timestamp));
    const std::uint64_t before_end =
        end == last_tick ? 0 : at_least(last->timestamp - load.timestamp);
    timings.push_back({earliest, earliest, Tick{raw(end) - std::min(raw(end), before_end)}});
  }
  return timings;
}

}  // namespace

void JitHistories::mapped(Program& program, const model::Origin& origin, Tick tick) {
  if (!code::is_jitdump_name(origin.name)) return;
  ProgramDumps& state = programs_[&program];
  if (state.names.insert(origin.name).second) {
    state.dumps.push_back({tick, jitdumps_(origin)});
  }
}

void JitHistories::forked(const Program& parent, const Program& child) {
  if (programs_.contains(&parent)) programs_[&child].parent = &parent;
}

void JitHistories::ended(const Program& program, Tick tick) {
  if (const auto state = programs_.find(&program); state != programs_.end())
    state->second.end = tick;
}

void JitHistories::fill(Program& program, Tick last) {
  const auto found = programs_.find(&program);
  if (found == programs_.end()) return;
  const ProgramDumps& state = found->second;
  if (state.parent != nullptr) inherit(*state.parent, program);
  std::vector<Load> loads;
  for (const Dump& dump : state.dumps) add_loads(dump, state.end, last, loads);
  std::stable_sort(loads.begin(), loads.end(),
                   [](const Load& a, const Load& b) { return a.timing.tick < b.timing.tick; });
  for (const Load& load : loads) {
    program.jit.add({.space = program.jit.last().space.with(load.origin),
                     .timing = load.timing,
                     .time = Time{timed_ ? raw(load.timing.tick) : 0}},
                    *load.origin);
  }
}

void JitHistories::add_loads(const Dump& dump, Tick end, Tick last,
                             std::vector<Load>& loads) const {
  if (dump.loads.empty()) return;
  std::vector<ChangeTiming> timings;
  if (timed_ && !dump.loads[0].clock_is_tsc) {
    timings = bounded_timings(dump.loads, dump.mapped_at, end);
    // Bounds that contradict each other show that the clock does not count nanoseconds.
    if (std::ranges::max(timings, {}, &ChangeTiming::earliest).earliest > std::min(end, last))
      timings.clear();
  }
  for (std::size_t i = 0; i < dump.loads.size(); ++i) {
    const code::JitLoad& load = dump.loads[i];
    ChangeTiming timing{dump.mapped_at, dump.mapped_at, last_tick};
    if (!timings.empty()) timing = timings[i];
    if (load.clock_is_tsc && clock_) {
      timing.tick = timing.earliest = timing.latest =
          Tick{raw(clock_->to_time(Tsc{load.timestamp}))};
    }
    loads.push_back({timing, load.origin});
  }
}

// Gives a forked child its parent's JIT code. Where a load may be before or after the fork, its
// addresses are marked as unordered.
void JitHistories::inherit(const Program& parent, Program& child) {
  constexpr std::uint32_t most_noted = 64;
  const Tick fork = child.began().tick;
  const VersionRange range = parent.jit.during({fork, fork, fork}, 0);
  child.jit = History({.space = parent.jit[range.newest].space,
                       .timing = {},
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
