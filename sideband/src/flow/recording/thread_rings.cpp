#include "flow/recording/thread_rings.hpp"

#include <map>

namespace ptsb::flow {
namespace {

// The records of one tid, from one ITRACE_START to the next.
struct Life {
  Ring ring;
  bool started = false;
  bool exits = false;
};

bool is_own_exit(const SidebandRecord& record) {
  const auto* exit = std::get_if<model::Exited>(&record.change);
  return exit != nullptr && exit->task.tid == record.task.tid;
}

}  // namespace

void assign_thread_rings(std::vector<SidebandRecord>& records) {
  std::deque<Life> lives;
  std::vector<Life*> life_of;
  std::map<Tid, Life*> current;
  std::multimap<Pid, Life*> threads;
  for (const SidebandRecord& record : records) {
    const bool starts = std::holds_alternative<model::TraceStarted>(record.change);
    Life*& life = current[record.task.tid];
    if (life == nullptr || (starts && life->started)) {
      const Ring ring{.tid = record.task.tid, .index = life != nullptr ? life->ring.index + 1 : 0};
      life = &lives.emplace_back(Life{ring});
    }
    if (starts) threads.emplace(record.task.pid, life);
    life->started = life->started || starts;
    life->exits = life->exits || is_own_exit(record);
    life_of.push_back(life);
  }

  // An exec after the leader's EXIT is by the thread that never exits under its own tid.
  std::map<const Life*, std::pair<Ring, bool>> writing;  // the ring, and whether it has exited
  for (std::size_t i = 0; i < records.size(); ++i) {
    SidebandRecord& record = records[i];
    auto& [ring, exited] = writing.try_emplace(life_of[i], life_of[i]->ring, false).first->second;
    const auto* named = std::get_if<model::Named>(&record.change);
    if (named != nullptr && named->exec && std::exchange(exited, false)) {
      auto [thread, end] = threads.equal_range(named->task.pid);
      while (thread != end && thread->second->exits) thread = threads.erase(thread);
      if (thread != end) {
        ring = thread->second->ring;
        threads.erase(thread);
      }
    }
    exited = exited || is_own_exit(record);
    if (record.task.tid != no_tid) record.ring = ring;
  }
}

}  // namespace ptsb::flow
