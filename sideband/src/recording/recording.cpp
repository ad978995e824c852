// Recording's queries about its threads and mappings, answered from the timeline.
#include <algorithm>

#include "code/jitdump.hpp"
#include "code/providers.hpp"
#include "recording/parts.hpp"

namespace ptsb {
namespace {

using Layer = flow::History flow::Program::*;  // null for the kernel

// What `perf inject --jit` has made is in both layers.
bool is_own(Layer layer, const model::Origin& origin) {
  return layer != &flow::Program::mapped || !code::injected_load(origin.name);
}

MappedRange range_of(Pid pid, const model::Mapping& mapping) {
  MappedRange range = code::range_of(*mapping.origin);
  range.pid = pid;
  range.begin = mapping.begin;
  range.end = mapping.end;
  range.offset = mapping.offset_of(mapping.begin);
  return range;
}

// `inherits`: the first version is a copy of the parent's.
void add_changes(Pid pid, const flow::History& history, Layer layer, bool inherits, Address address,
                 std::vector<AddressChange>& changes) {
  using Kind = AddressChange::Kind;
  const model::Mapping* before = nullptr;
  for (const flow::Version& version : history.versions()) {
    const model::Mapping* now = version.space.find(address);
    if (now != nullptr && !is_own(layer, *now->origin)) continue;
    if (now != nullptr && (before == nullptr || before->origin != now->origin)) {
      changes.push_back({inherits && &version == &history[0] ? Kind::inherited : Kind::mapped,
                         version.time, version.record_offset, range_of(pid, *now)});
    } else if (now == nullptr && before != nullptr && before->origin->is_callers_own) {
      changes.push_back(
          {Kind::unmapped, version.time, version.record_offset, range_of(pid, *before)});
    }
    before = now;
  }
}

void add_changes(const flow::ProcessLife& process, Layer layer, Address address,
                 std::vector<AddressChange>& changes) {
  const model::Mapping* left = nullptr;  // what the previous program had at `address`
  for (const flow::Program* program : process.programs) {
    if (const flow::Version& exec = program->mapped[0]; left != nullptr) {
      changes.push_back({AddressChange::Kind::dropped_by_exec, exec.time, exec.record_offset,
                         range_of(process.pid, *left)});
    }
    const flow::History& history = program->*layer;
    add_changes(process.pid, history, layer, program->start == flow::Program::Start::fork, address,
                changes);
    left = history.last().space.find(address);
    if (left != nullptr && !is_own(layer, *left->origin)) left = nullptr;
  }
}

}  // namespace

std::span<const TraceBuffer> Recording::buffers() const { return parts_->buffers; }
const pevent::Reader* Recording::file() const { return parts_->file.get(); }
std::span<const pevent::Error> Recording::damage() const { return parts_->damage; }
std::vector<std::string> Recording::warnings() const { return parts_->code->warnings(); }

std::vector<Thread> Recording::threads() const {
  std::vector<Thread> all;
  all.reserve(parts_->timeline->threads.size());
  for (const flow::ThreadLife& life : parts_->timeline->threads) all.push_back(life.thread);
  return all;
}

std::vector<MappedRange> Recording::mappings(Pid pid, std::optional<Time> time) const {
  const flow::Timeline& timeline = *parts_->timeline;
  const flow::Tick tick = time && timeline.timed ? flow::Tick{raw(*time)} : flow::last_tick;
  std::vector<MappedRange> ranges;
  const auto add = [&](const flow::History& history, Layer layer) {
    history.at(tick).space.for_each([&](const model::Mapping& mapping) {
      if (mapping.origin->executable && is_own(layer, *mapping.origin))
        ranges.push_back(range_of(pid, mapping));
    });
  };
  if (pid == no_pid) {
    add(timeline.kernel, nullptr);
  } else if (const flow::Program* program = timeline.program_at(pid, tick);
             program != nullptr && program->began().tick <= tick) {
    add(program->mapped, &flow::Program::mapped);
    add(program->jit, &flow::Program::jit);
  }
  std::stable_sort(ranges.begin(), ranges.end(),
                   [](auto& a, auto& b) { return a.begin < b.begin; });
  return ranges;
}

std::vector<AddressChange> Recording::history(Pid pid, Address address) const {
  const flow::Timeline& timeline = *parts_->timeline;
  std::vector<AddressChange> changes;
  if (pid == no_pid) add_changes(pid, timeline.kernel, nullptr, false, address, changes);
  if (const auto lives = timeline.processes_by_pid.find(pid);
      lives != timeline.processes_by_pid.end()) {
    for (const flow::ProcessLife* life : lives->second) {
      add_changes(*life, &flow::Program::mapped, address, changes);
      add_changes(*life, &flow::Program::jit, address, changes);
    }
  }
  std::stable_sort(changes.begin(), changes.end(),
                   [](auto& a, auto& b) { return a.time < b.time; });
  return changes;
}

}  // namespace ptsb
