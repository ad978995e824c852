#include "recording/thread_buffers.hpp"

#include <deque>
#include <map>
#include <utility>

namespace ptsb::flow {
namespace {

// One use of a tid: its records from one ITRACE_START to the next.
struct TidUse {
  BufferId buffer;
  bool started = false;
  bool exits = false;
};

bool is_own_exit(const SidebandRecord& record) {
  const auto* exit = std::get_if<model::Exited>(&record.change);
  return exit != nullptr && exit->task.tid == record.task.tid;
}

}  // namespace

void assign_thread_buffers(std::vector<SidebandRecord>& records) {
  std::deque<TidUse> uses;
  std::vector<TidUse*> use_by_record;
  std::map<Tid, TidUse*> current;
  std::multimap<Pid, TidUse*> threads;
  for (const SidebandRecord& record : records) {
    const bool starts = std::holds_alternative<model::TraceStarted>(record.change);
    TidUse*& use = current[record.task.tid];
    if (use == nullptr || (starts && use->started)) {
      const BufferId buffer{.tid = record.task.tid,
                            .index = use != nullptr ? use->buffer.index + 1 : 0};
      use = &uses.emplace_back(TidUse{buffer});
    }
    if (starts) threads.emplace(record.task.pid, use);
    use->started = use->started || starts;
    use->exits = use->exits || is_own_exit(record);
    use_by_record.push_back(use);
  }

  // An exec after the leader's EXIT was run by another thread, which took the leader's tid. It is
  // the thread that has no EXIT under its old tid.
  std::map<const TidUse*, std::pair<BufferId, bool>>
      writing;  // the buffer in use, and whether EXIT was seen
  for (std::size_t i = 0; i < records.size(); ++i) {
    SidebandRecord& record = records[i];
    auto& [buffer, exited] =
        writing.try_emplace(use_by_record[i], use_by_record[i]->buffer, false).first->second;
    const auto* named = std::get_if<model::Named>(&record.change);
    if (named != nullptr && named->exec && std::exchange(exited, false)) {
      auto [thread, end] = threads.equal_range(named->task.pid);
      while (thread != end && thread->second->exits) thread = threads.erase(thread);
      if (thread != end) {
        buffer = thread->second->buffer;
        threads.erase(thread);
      }
    }
    exited = exited || is_own_exit(record);
    if (record.buffer != BufferId{}) record.buffer = buffer;
  }
}

}  // namespace ptsb::flow
