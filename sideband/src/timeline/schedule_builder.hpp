// Turns the records beside one buffer into time slices and anchors.
#pragma once

#include "timeline/timeline.hpp"

namespace ptsb::flow {

// A null thread is one that the record does not name.
class ScheduleBuilder {
 public:
  // `sequence` is shared by all schedules.
  ScheduleBuilder(Schedule& schedule, std::uint32_t& sequence)
      : schedule_(schedule), sequence_(sequence) {}

  // All of the buffer's trace is this thread's, unless it takes another tid.
  void owned_by(const ThreadLife* thread) { open(thread, Tick{0}); }
  void switched_in(const ThreadLife* thread, Tick tick, bool names_previous);
  void switched_out(const ThreadLife* thread, Tick tick);
  // After switched_out(), by a record that also names the next thread.
  void switches_to(const ThreadLife* thread, Tick tick);
  // `last_exit`: of the other threads in its process, which an exec waits for.
  void executed(const ThreadLife* thread, Tick tick, Time last_exit);
  void exited(const ThreadLife* thread, Tick tick, bool ends_trace);
  void records_lost(const ThreadLife* running, Tick tick);
  // The thread was on the CPU for an ITRACE_START record, or for an AUX record.
  void starts_trace(const ThreadLife* thread, Tick tick);
  void stops_trace(const ThreadLife* thread, Tick tick);

  // These two make anchors, and are called even if there are no switch records.
  void trace_started(Tick tick);
  void trace_written(const model::TraceWritten& written, const ThreadLife* thread, Tick tick);

  // After each record.
  void saw(Tick tick) { last_record_ = tick; }
  // After the last record.
  void finish();
  // After finish(), in order. The trace before `offset` ran before the change at `tick`.
  void changed_at(std::uint64_t offset, Tick tick);
  [[nodiscard]] Tick last_record() const { return last_record_; }
  [[nodiscard]] bool is_running(const ThreadLife* thread) const;
  [[nodiscard]] bool empty() const { return schedule_.slices.empty(); }
  [[nodiscard]] const Schedule& schedule() const { return schedule_; }

 private:
  struct Written {
    model::TraceWritten bytes;
    Tick started{}, stopped{};  // the first is 0 without an ITRACE_START
    const ThreadLife* thread = nullptr;
  };

  Slice& open(const ThreadLife* thread, Tick tick);
  void open_unknown_past();
  void open_unrecorded(const ThreadLife* thread, Tick tick);
  void confirm(Tick tick);

  Schedule& schedule_;
  std::uint32_t& sequence_;
  std::vector<Written> written_;
  Tick started_{};  // since the last AUX record
  Tick last_record_{};
  Tick last_seen_{};     // the thread of the last slice was still on the CPU then
  bool on_cpu_ = false;  // the last slice has not been switched out
  bool has_exited_ = false;
  bool awaits_switch_in_ = false;
  bool unconfirmed_ = false;  // the last slice has only been announced, by the switch-out before it
};

}  // namespace ptsb::flow
