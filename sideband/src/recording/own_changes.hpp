// Turns the forks, switches and mappings that a caller gives RecordingBuilder into sideband
// records. Refuses a call that is out of order or impossible.
#pragma once

#include <map>
#include <set>

#include "model/processes.hpp"
#include "recording/draft.hpp"
#include "sideband/recording_builder.hpp"

namespace ptsb::flow {

// Identifies one call of the builder in error messages.
struct Call {
  std::uint64_t number = 0;
  std::string_view function;

  [[nodiscard]] std::string name() const;
  // Throws the builder's error.
  [[noreturn]] void refuse(const std::string& why) const;
};

// See RecordingBuilder for the functions of the same names.
class OwnChanges {
 public:
  // The builder updates `call` before each call.
  OwnChanges(Draft& draft, const Call& call) : draft_(draft), call_(call) {}

  void add_thread(Pid pid, Tid tid, std::string_view comm);
  void fork(const When& when, Tid parent, Pid child);
  void clone(const When& when, Tid parent, Tid child);
  void name(const When& when, Tid tid, std::string_view comm, bool exec);
  void exit(const When& when, Tid tid);
  void switch_to(const When& when, Cpu cpu, Tid tid);
  void map(const When& when, Pid pid, const CodeMapping& mapping);
  void unmap(const When& when, Pid pid, Address begin, Address end);

  // finish() refuses the current call unless this thread has been added by then.
  void expect_thread(Tid tid) { owners_.emplace(tid, call_); }
  // Refuses the current call if the changes so far cannot go with perf records.
  void expect_perf_records();
  [[nodiscard]] bool uses_offsets() const { return !last_offsets_.empty(); }
  // Adds the changes to the draft's sideband. Refuses an earlier call if it has turned out wrong.
  void finish();

 private:
  // Checks that `when` is in order, and returns a record for that time with no change in it yet.
  // A change of only one process's code gives its `pid`.
  SidebandRecord record_at(const When& when, std::optional<Pid> pid = {});
  void switch_cpu(const SidebandRecord& when, Cpu cpu, std::optional<model::Task> next);
  void check_time(Time time);
  void check_offset(const TraceOffset& at);
  void add(SidebandRecord record, model::Change change);

  model::Task live_thread(Tid tid);
  void check_is_new(Tid tid);
  void check_range(Pid pid, Address begin, Address end) const;
  void exclude_perf_records();
  void add_fork(const When& when, model::Task parent, model::Task child);
  void check_buffers() const;

  Draft& draft_;
  const Call& call_;
  model::Processes processes_;
  std::vector<SidebandRecord> at_start_, later_;
  std::set<Tid> used_tids_, reused_tids_;
  std::set<Pid> changed_pids_;  // that have been forked, run exec or ended
  std::map<Tid, Cpu> cpu_of_;   // where each thread was last switched to
  std::map<Cpu, Tid> thread_on_;
  std::map<Tid, Call> owners_;  // the call that added each thread's buffer

  std::optional<std::pair<Time, Call>> last_time_;
  std::map<BufferIndex, std::pair<std::uint64_t, Call>> last_offsets_;
  std::optional<Call> last_after_start_;  // the last call with a time or an offset
  std::map<Pid, Call> last_of_process_;   // the same, of those that involve its code
  std::optional<Call> excludes_records_;  // the first call that rules out perf records
  bool has_perf_records_ = false;
};

}  // namespace ptsb::flow
