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
  if (state.files.emplace(origin.name, origin.inode).second) {
    state.dumps.push_back({tick, sources_.loads(origin)});
  }
}

void JitHistories::injected(const Program& program, std::shared_ptr<const model::Origin> origin,
                            ChangeTiming timing) {
  programs_[&program].injected.push_back({timing, std::move(origin)});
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
  std::vector<Load> loads = state.injected;
  for (const Dump& dump : state.dumps) add_loads(dump, state.end, last, loads);
  std::stable_sort(loads.begin(), loads.end(),
                   [](const Load& a, const Load& b) { return a.timing.tick < b.timing.tick; });
  const std::vector<Version>& mappings = program.mapped.versions();
  std::uint32_t next = 1;
  for (std::span<const Load> later = loads; !later.empty(); later = later.subspan(1)) {
    for (; next < mappings.size() && mappings[next].timing.tick <= later[0].timing.tick; ++next)
      remove_covered(next, later, program);
    add(later[0], program);
  }
  for (; next < mappings.size(); ++next) remove_covered(next, {}, program);
}

void JitHistories::add(const Load& load, Program& program) const {
  const model::Mapping* below = program.mapped.at(load.timing.tick).space.find(load.origin->begin);
  const bool hides_code = below != nullptr && !code::injected_load(below->origin->name) &&
                          sources_.is_linked_code(*below->origin);
  program.jit.add_load({.space = program.jit.last().space.with(load.origin),
                        .timing = load.timing,
                        .time = Time{timed_ ? raw(load.timing.tick) : 0},
                        .record_offset = load.origin->record_offset},
                       *load.origin, hides_code);
}

// A JIT compiler may log code before it makes the memory executable, and that memory may be a file.
// So a file that is no program or library counts only if all speaks against its being that memory.
bool JitHistories::replaces_loads(const Version& version, std::span<const Load> later,
                                  const History& loads) const {
  const model::Origin& file = *version.added;
  if (sources_.is_linked_code(file)) return true;
  constexpr std::size_t most_compared = 4096;
  const auto is_inside = [&](const Load& load) {
    return load.origin->begin < file.end && load.origin->end > file.begin;
  };
  const auto is_other_code = [&](const model::Mapping& load) {
    return loads[loads.versions_of(*load.origin).added].timing.latest < version.timing.tick &&
           sources_.holds_other_code(file, load);
  };
  return file.backing == model::Backing::file &&
         std::ranges::none_of(later.first(std::min(later.size(), most_compared)), is_inside) &&
         loads.last().space.any_of(is_other_code, file.begin, file.end);
}

// Anonymous memory gets a new record whenever it grows or changes protection, so it replaces
// nothing.
void JitHistories::remove_covered(std::uint32_t mapped_version, std::span<const Load> later,
                                  Program& program) const {
  const Version& version = program.mapped[mapped_version];
  const model::Origin* origin = version.added;
  const model::AddressSpace& loads = program.jit.last().space;
  if (origin == nullptr || origin->backing == model::Backing::anonymous ||
      !loads.any_of([](auto&) { return true; }, origin->begin, origin->end) ||
      code::injected_load(origin->name)) {
    return;
  }
  // munmap writes no record, so what is left of an earlier mapping of the file proves nothing.
  const model::AddressSpace& before = program.mapped[mapped_version - 1].space;
  const auto is_other = [&](const model::Mapping& old) {
    return !model::same_code(*old.origin, *origin);
  };
  const bool is_repeated =
      before.find(origin->begin) != nullptr && !before.any_of(is_other, origin->begin, origin->end);
  if (is_repeated || !replaces_loads(version, later, program.jit)) return;
  program.jit.add_removal({loads.without(origin->begin, origin->end), version.timing, version.time,
                           version.record_offset});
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
    const model::Origin* load = parent.jit[number].added;
    if (++noted > most_noted) return child.add_unordered(Address{0}, Address{~0ULL}, Tick{0});
    if (load != nullptr) child.add_unordered(load->begin, load->end, Tick{0});
  }
}

}  // namespace ptsb::flow
