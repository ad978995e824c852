// The result of replaying the sideband: which thread ran on each CPU when, and what code each
// process had mapped. Decoding looks up a segment's thread and code here. Immutable once built.
#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "code/code_finder.hpp"
#include "pevent/time.hpp"
#include "timeline/history.hpp"
#include "timeline/sideband.hpp"

namespace ptsb::flow {

// The code of a process from a fork or an exec up to its next exec.
struct Program {
  enum class Start : std::uint8_t { already_running, fork, exec };

  Pid pid{};
  Start start = Start::already_running;
  Tick loaded{};        // when this process or an ancestor ran the exec
  bool is_last = true;  // no exec follows it
  History mapped;
  History jit;  // overrides `mapped`
  // The addresses whose code is uncertain from `unordered_from` on, because the order of two
  // changes to them is not known.
  model::AddressSpace unordered;
  Tick unordered_from = last_tick;

  [[nodiscard]] const ChangeTiming& began() const { return mapped[0].timing; }
  void add_unordered(Address begin, Address end, Tick from);
};

// One process from fork to exit, through any number of execs. A reused pid gets a new ProcessLife.
struct ProcessLife {
  Pid pid{};
  std::vector<Program*> programs;  // in order; never empty
  LostSpans losses;                // records lost from its per-thread buffers
  Time last_exit{};                // of any of its threads
  bool mappings_recorded = false;  // since an exec or perf's /proc scan, here or in a parent

  [[nodiscard]] std::size_t program_at(Tick tick) const {
    const auto later =
        std::partition_point(programs.begin() + 1, programs.end(),
                             [&](const Program* program) { return program->began().tick <= tick; });
    return static_cast<std::size_t>(later - programs.begin() - 1);
  }
};

struct Slice;
struct Schedule;

// One thread from its creation to its exit. A reused tid gets a new ThreadLife.
struct ThreadLife {
  // A record that the kernel wrote while the thread was on a CPU.
  struct SeenOnCpu {
    Tick tick{};
    const Schedule* schedule = nullptr;
  };

  Thread thread;   // with its last comm
  Tick renamed{};  // when it got that comm
  ProcessLife* process = nullptr;
  const ThreadLife* parent = nullptr;  // null if its FORK was not recorded
  Tick born{};                         // 0 if it was there before the recording
  Tick exited = last_tick;
  ThreadStart start{};  // if it has a parent
  // The thread that this one inherited its perf events from, or itself. The kernel does not stop
  // the trace at a switch between two threads with the same ancestor.
  const ThreadLife* ancestor = this;
  bool traced = false;
  std::vector<std::pair<Tick, std::string_view>> names;  // each comm, and when it was set
  std::vector<const Slice*> slices;                      // in order
  std::vector<SeenOnCpu> seen_on_cpu;  // in order; kept only if there are no switch records

  // The thread with the comm that it had then.
  [[nodiscard]] Thread at(Tick tick) const {
    return {thread.pid, thread.tid, thread.serial, tick >= renamed ? thread.comm : comm_at(tick)};
  }
  [[nodiscard]] std::string_view comm_at(Tick tick) const;
};

// One thread's time on one CPU, from a context switch to the next. No record is written at the
// exact moment of a switch, so neighbouring slices overlap in kernel code.
struct Slice {
  const ThreadLife* thread = nullptr;  // null if it is not known
  const Schedule* schedule = nullptr;
  Tick begin{};                             // the tick of the record that began it
  Tick earliest{}, latest = last_tick;      // bounds on all code that it ran
  Tick user_begin{}, user_end = last_tick;  // bounds on the user code that it ran
  Tick stopped = last_tick;                 // the AUX record after its switch-out, if any
  Time not_before{};                        // its earliest start in perf time, for untimed records
  Tick doubtful_from = last_tick;           // lost records may hide other slices from then on
  std::uint64_t off_cpu_before = 0;         // see Batch::off_cpu
  bool by_exec = false;        // begun by an exec that took the leader's tid, not by a switch
  std::uint32_t sequence = 0;  // its order among the slices of all schedules
  std::uint32_t position = 0;  // its index in ThreadLife::slices
};

// Trace before `offset` was written before `tick`, and the rest after it.
struct Anchor {
  std::uint64_t offset = 0;
  Tick tick{};
  bool stops = false;                  // from an AUX record, where the trace stopped
  bool follows_truncation = false;     // the buffer was full at this AUX record or the one before
  const ThreadLife* thread = nullptr;  // that was on the CPU at that tick, if it is known
};

// What one buffer's records say about which thread wrote its trace, and when.
struct Schedule {
  BufferId buffer;
  std::vector<Slice> slices;  // without switch records, one for no thread
  std::vector<Anchor> anchors;
  // Sorted trace offsets at which the caller gave changes. No segment may run across one.
  std::vector<std::uint64_t> change_offsets;
  std::vector<model::TraceWritten> incomplete;  // AUX records flagged TRUNCATED or PARTIAL
  Tick first_switch = last_tick;
  Tick last_break{};  // the last record that showed a switch to be unrecorded
};

// A Version of `space` with the record's timing and offset.
inline Version version_by(const SidebandRecord& record, model::AddressSpace space) {
  return {std::move(space), record.timing, record.time.value_or(Time{}), record.offset};
}

struct LostRecords {
  Tick tick{};
  BufferId buffer;
  const ThreadLife* thread = nullptr;
  std::uint64_t count = 0, record_offset = 0;
};

// A span in which no records were written at all, as after `disable` on perf's control channel.
struct Pause {
  Tick from{}, until{};
};

// What the history of JIT code needs from files.
struct JitSources {
  // The loads of the jitdump that a mapping names, in file order.
  std::function<std::vector<code::JitLoad>(const model::Origin&)> loads;
  // See CodeFinder::is_linked_code().
  std::function<bool(const model::Origin&)> is_linked_code;
  // See EarlySearch::holds_other_code().
  std::function<bool(const model::Origin& file, const model::Mapping& load)> holds_other_code;
};

class Timeline {
 public:
  // `buffers` are those that have trace.
  Timeline(const Sideband& sideband, std::span<const BufferId> buffers,
           const std::optional<pevent::TimeConv>& clock, const JitSources& jit_sources);
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;

  // Pids and tids are reused. These return the last holder to start by `tick`, or else the first.
  [[nodiscard]] const Program* program_at(Pid pid, Tick tick) const;
  [[nodiscard]] const ThreadLife* thread_at(Tid tid, Tick tick) const;
  // False for the slices of tasks that were not traced, or no longer were.
  [[nodiscard]] bool expects_trace(const Slice& slice) const {
    return slice.thread != nullptr && slice.thread->traced &&
           (!per_task || slice.user_begin <= slice.thread->exited);
  }
  // 0 unless ticks are times.
  [[nodiscard]] Time time_of(Tick tick) const { return Time{timed ? raw(tick) : 0}; }

  bool timed = false;
  bool per_task = false;
  bool lacks_switches = false;  // per-CPU buffers, but no context switch records
  bool is_callers_own =
      false;  // no perf record is part of the sideband, so Linux may have no part in it
  std::map<BufferId, Schedule> schedules;
  std::deque<ThreadLife> threads;  // by serial, from 1
  std::unordered_map<Pid, std::vector<ProcessLife*>> processes_by_pid;
  History kernel;
  std::shared_ptr<const model::Origin> kernel_image;
  std::vector<std::uint8_t> kernel_patches;  // the bytes that Backing::patch mappings point into
  LostSpans losses;                          // lost records that may concern any process
  std::vector<LostRecords> lost;
  std::vector<Pause> pauses;  // sorted and disjoint
  bool hides_pauses = false;  // there may be pauses that the records cannot show

 private:
  friend class TimelineBuilder;
  std::deque<ProcessLife> processes_;
  std::deque<Program> programs_;
  std::unordered_map<Tid, std::vector<const ThreadLife*>> threads_by_tid_;
  std::unordered_set<std::string> names_;
};

}  // namespace ptsb::flow
