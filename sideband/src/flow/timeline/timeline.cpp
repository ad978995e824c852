#include "flow/timeline/timeline.hpp"

#include <algorithm>

namespace ptsb::flow {
namespace {

template <class Lives, class Start>
auto latest_by(const Lives& lives, Tick tick, Start start) {
  return std::partition_point(lives.begin() + 1, lives.end(),
                              [&](const auto& life) { return start(life) <= tick; })[-1];
}

}  // namespace

Thread ThreadLife::at(Tick tick) const {
  Thread then = thread;
  then.comm = latest_by(names, tick, [](const auto& name) { return name.first; }).second;
  return then;
}

const ProcessLife* Timeline::process_at(Pid pid, Tick tick) const {
  const auto lives = processes_by_pid.find(pid);
  if (lives == processes_by_pid.end()) return nullptr;
  return latest_by(lives->second, tick, [](const ProcessLife* life) {
    return life->mapped.versions().front().moment.tick;
  });
}

const ThreadLife* Timeline::thread_at(Tid tid, Tick tick) const {
  const auto lives = threads_by_tid_.find(tid);
  if (lives == threads_by_tid_.end()) return nullptr;
  return latest_by(lives->second, tick,
                   [](const ThreadLife* life) { return life->names.front().first; });
}

}  // namespace ptsb::flow
