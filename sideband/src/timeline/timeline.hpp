// Which thread had each CPU when, and what its address space held. Immutable once built.
#pragma once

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
  Tick loaded{};        // by an exec, in this process or in one that it was forked from
  bool is_last = true;  // of its process
  History mapped;
  History jit;  // shows through anonymous memory
  // Where, and from when, changes came in an order that the sideband does not tell.
  model::AddressSpace unordered;
  Tick unordered_from = last_tick;

  [[nodiscard]] const ChangeTiming& began() const { return mapped[0].timing; }
  void add_unordered(Address begin, Address end, Tick from);
};

// From fork to exit, through any number of execs.
struct ProcessLife {
  Pid pid{};
  std::vector<Program*> programs;  // in order; never empty
  LostSpans losses;                   // in the buffers of its own threads
  Time last_exit{};                // of any of its threads
  bool mappings_recorded = false;          // by a FORK or COMM record, so its mappings were recorded too

  [[nodiscard]] std::size_t program_at(Tick tick) const;
};

struct Slice;
struct Schedule;

struct ThreadLife {
  // A record that the kernel wrote while the thread was on a CPU.
  struct SeenOnCpu {
    Tick tick{};
    const Schedule* schedule = nullptr;
  };

  Thread thread;  // with its last comm
  ProcessLife* process = nullptr;
  const ThreadLife* parent = nullptr;  // that made it, if that was recorded
  Tick born{};                         // 0 if it was there before the recording
  Tick exited = last_tick;
  // Threads with the same ancestor inherited their events from it. Trace runs on through a switch
  // between two of them.
  const ThreadLife* ancestor = this;
  bool traced = false;
  std::vector<std::pair<Tick, std::string_view>> names;
  std::vector<const Slice*> slices;  // in order
  std::vector<SeenOnCpu> seen_on_cpu;   // in order; kept only if there are no switch records

  [[nodiscard]] Thread at(Tick tick) const;
};

// A time slice: one thread on one CPU, from a context switch to the next. No record is written at
// the very moment of a switch, so in the kernel neighbouring slices overlap.
struct Slice {
  const ThreadLife* thread = nullptr;  // null if it is not known
  const Schedule* schedule = nullptr;
  Tick begin{};                             // of the record that opened it
  Tick earliest{}, latest = last_tick;      // bound all that it ran
  Tick user_begin{}, user_end = last_tick;  // bound its user code
  Tick stopped = last_tick;                 // by an AUX record after its switch-out
  Time not_before{};                        // what is known of its start if ticks are not times
  Tick doubtful_from = last_tick;           // lost records may hide other slices from then on
  bool by_exec = false;        // no switch began it: the thread before took its leader's tid
  std::uint32_t sequence = 0;  // orders the slices of all schedules
  std::uint32_t position = 0;  // in its thread's slices
};

// Trace before `offset` was written before `tick`, and the rest after it.
struct Anchor {
  std::uint64_t offset = 0;
  Tick tick{};
  bool stops = false;                  // it is an AUX record, and not an ITRACE_START
  bool follows_truncation = false;     // the buffer filled up here, or at the stop before
  const ThreadLife* thread = nullptr;  // that was on the CPU at that tick, if it is known
};

// What the records beside one buffer say about who wrote its trace.
struct Schedule {
  BufferId buffer;
  std::vector<Slice> slices;  // without switch records, one for no thread
  std::vector<Anchor> anchors;
  // The caller placed changes at these offsets, so no segment may run across one. In order.
  std::vector<std::uint64_t> change_offsets;
  std::vector<model::TraceWritten> incomplete;  // truncated or partial
  Tick first_switch = last_tick;
  Tick last_break{};  // a record showed that the switch records before it were not written
};

// The version that a record makes.
inline Version version_by(const SidebandRecord& record, model::AddressSpace space) {
  return {std::move(space), record.timing, record.time.value_or(Time{}), record.offset};
}

struct LostRecords {
  Tick tick{};
  BufferId buffer;
  const ThreadLife* thread = nullptr;
  std::uint64_t count = 0, record_offset = 0;
};

// No records were written at all, as after `disable` on perf's control channel.
struct Pause {
  Tick from{}, until{};
};

// Gives the loads of the jitdump that a mapping announces, in file order.
using JitdumpReader = std::function<std::vector<code::JitLoad>(const model::Origin&)>;

class Timeline {
 public:
  // `buffers` are those that have trace.
  Timeline(const Sideband& sideband, std::span<const BufferId> buffers,
           const std::optional<pevent::TimeConv>& clock, const JitdumpReader& jitdumps);
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;

  // The last of that id to start by then, or else the first.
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
  bool lacks_switches = false;    // CPUs have buffers, but no record says when threads changed
  bool has_own_switches = false;  // they come from RecordingBuilder::switch_to(), and not from perf
  std::map<BufferId, Schedule> schedules;
  std::deque<ThreadLife> threads;  // by serial, from 1
  std::unordered_map<Pid, std::vector<ProcessLife*>> processes_by_pid;
  History kernel;
  std::shared_ptr<const model::Origin> kernel_image;
  std::vector<std::uint8_t> kernel_patches;  // the offsets of Backing::patch count in these
  LostSpans losses;                             // that may concern any process
  std::vector<LostRecords> lost;
  std::vector<Pause> pauses;  // in order, and apart
  bool hides_pauses = false;  // there may be more, of which the records would show no sign

 private:
  friend class TimelineBuilder;
  std::deque<ProcessLife> processes_;
  std::deque<Program> programs_;
  std::unordered_map<Tid, std::vector<const ThreadLife*>> threads_by_tid_;
  std::unordered_set<std::string> names_;
};

}  // namespace ptsb::flow
