// Turns the records of one ring into stints and anchors.
#pragma once

#include "flow/timeline/timeline.hpp"

namespace ptsb::flow {

class LaneBuilder {
 public:
  // `sequence` is shared by all lanes.
  LaneBuilder(Lane& lane, std::uint32_t& sequence) : lane_(lane), sequence_(sequence) {}

  // In a thread's own ring, any record.
  void owned_by(const ThreadLife* thread, Tick tick);
  void trace_started(const ThreadLife* thread, Tick tick);
  void switched_in(const ThreadLife* thread, Tick tick, bool names_previous);
  void switched_out(const ThreadLife* thread, Tick tick);
  // After switched_out(), by a record that also names the next thread.
  void switches_to(const ThreadLife* thread, Tick tick);
  // `last_exit`: of the other threads in its process, which an exec waits for.
  void executed(const ThreadLife* thread, Tick tick, Time last_exit);
  void exited(const ThreadLife* thread, Tick tick, bool ends_trace);
  // The kernel stopped tracing `thread`, which it does when a traced task leaves the CPU.
  void trace_stopped(const ThreadLife* thread, Tick tick);
  // The same with no switch records, where a turn shows only when it ends or holds an exec.
  void turn_ended(const ThreadLife* thread, Tick tick);
  void found_running(const ThreadLife* thread);
  void trace_written(const model::TraceWritten& written, Tick tick);
  void records_lost(const ThreadLife* running, Tick tick);

  // After the last record.
  void finish();
  // After each record.
  void saw(Tick tick) { last_record_ = tick; }
  [[nodiscard]] Tick last_record() const { return last_record_; }
  [[nodiscard]] bool empty() const { return lane_.stints.empty(); }

 private:
  void open(const ThreadLife* thread, Tick tick);
  void open_unknown_past();
  void bound_overlap(Tick tick);
  [[nodiscard]] Stint* running(const ThreadLife* thread);

  Lane& lane_;
  std::uint32_t& sequence_;
  std::vector<std::uint64_t> anchor_starts_;  // where the trace of each anchor's record begins
  Tick last_record_{};
  bool on_cpu_ = false;  // the last stint has not been switched out
  bool awaits_switch_in_ = false;
  bool overlaps_ = false;  // the end of the stint before the last is a guess
};

}  // namespace ptsb::flow
