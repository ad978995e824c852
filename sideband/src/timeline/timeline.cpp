#include "timeline/timeline.hpp"

#include <algorithm>

namespace ptsb::flow {
namespace {

template <class Lives, class Start>
auto latest_by(const Lives& lives, Tick tick, Start start) {
  return std::partition_point(lives.begin() + 1, lives.end(),
                              [&](const auto& life) { return start(life) <= tick; })[-1];
}

}  // namespace

std::string_view ThreadLife::comm_at(Tick tick) const {
  return latest_by(names, tick, [](const auto& name) { return name.first; }).second;
}

void Program::add_unordered(Address begin, Address end, Tick from) {
  unordered =
      unordered.with(std::make_shared<model::Origin>(model::Origin{.begin = begin, .end = end}));
  unordered_from = std::min(unordered_from, from);
}

const Program* Timeline::program_at(Pid pid, Tick tick) const {
  const auto lives = processes_by_pid.find(pid);
  if (lives == processes_by_pid.end()) return nullptr;
  const ProcessLife* process = latest_by(
      lives->second, tick, [](const ProcessLife* life) { return life->programs[0]->began().tick; });
  return process->programs[process->program_at(tick)];
}

const ThreadLife* Timeline::thread_at(Tid tid, Tick tick) const {
  const auto lives = threads_by_tid_.find(tid);
  if (lives == threads_by_tid_.end()) return nullptr;
  return latest_by(lives->second, tick,
                   [](const ThreadLife* life) { return life->names.front().first; });
}

}  // namespace ptsb::flow
