// Which thread had each CPU when, and what its address space held. Immutable once built.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "code/code_finder.hpp"
#include "flow/timeline/sideband.hpp"

namespace ptsb::flow {

// From fork to exit, through any number of execs.
struct ProcessLife {
  Pid pid{};
  History mapped, jit;
  Losses losses;     // in the rings of its own threads
  Losses disorder;   // in which its threads replaced code in an order that is not known
  Time last_exit{};  // of any of its threads
  bool traced = false;
};

struct Stint;

struct ThreadLife {
  Thread thread;  // with its last comm
  ProcessLife* process = nullptr;
  Tick born{};       // 0 if it was there before the recording
  Tick last_stop{};  // of its tracing, if there are no switch records
  std::vector<std::pair<Tick, std::string_view>> names;
  std::vector<const Stint*> stints;  // in order

  [[nodiscard]] Thread at(Tick tick) const;
};

struct Lane;

// One thread's turn on a CPU. In the kernel the turns overlap, since no record is written at the
// very moment of a switch.
struct Stint {
  const ThreadLife* thread = nullptr;  // null if it is not known
  const Lane* lane = nullptr;
  Tick begin{};
  Tick user_begin{}, user_end = last_tick;
  Tick out = last_tick;  // the next thread cannot have started before
  Tick end = last_tick;  // this one cannot have run after
  Time not_before{};     // what is known of its start even if ticks are not times
  Tick doubtful_from = last_tick;
  Doubt doubt = Doubt::none;
  bool by_exec = false;        // no switch began it: the thread before took its leader's tid
  std::uint32_t sequence = 0;  // orders the stints of all lanes
  std::uint32_t position = 0;  // in its thread's stints
};

// Trace before `offset` was written before `tick`, and the rest after it.
struct Anchor {
  std::uint64_t offset = 0;
  Tick tick{};
};

struct Lane {
  Ring ring;
  std::vector<Stint> stints;
  std::vector<Tick> takeovers;  // when each stint that is `by_exec` began
  std::vector<Anchor> anchors;
  std::vector<model::TraceWritten> flawed;  // truncated or partial
  bool starts_with_trace = false;           // no trace is older than the first stint
};

struct LostRecords {
  Tick tick{};
  Ring ring;
  const ThreadLife* thread = nullptr;
  std::uint64_t count = 0, record_offset = 0;
};

class Timeline {
 public:
  // `rings` are those that have trace.
  Timeline(const Sideband& sideband, std::span<const Ring> rings, const TraceConfig& config,
           code::CodeFinder& finder);
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;

  // The last of that id to start by then, or else the first.
  [[nodiscard]] const ProcessLife* process_at(Pid pid, Tick tick) const;
  [[nodiscard]] const ThreadLife* thread_at(Tid tid, Tick tick) const;
  // 0 unless ticks are times.
  [[nodiscard]] Time time_of(Tick tick) const { return Time{timed ? raw(tick) : 0}; }

  bool timed = false;
  bool per_task = false;
  std::map<Ring, Lane> lanes;
  std::deque<ThreadLife> threads;  // by serial, from 1
  std::unordered_map<Pid, std::vector<ProcessLife*>> processes_by_pid;
  History kernel{{}};
  std::shared_ptr<const model::Origin> kernel_image;
  Losses losses;  // that may concern any process
  std::vector<LostRecords> lost;

 private:
  friend class TimelineBuilder;
  std::deque<ProcessLife> processes_;
  std::unordered_map<Tid, std::vector<const ThreadLife*>> threads_by_tid_;
  std::unordered_set<std::string> names_;
};

}  // namespace ptsb::flow
