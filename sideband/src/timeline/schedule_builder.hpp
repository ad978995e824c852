// Builds one buffer's Schedule from its records: context switches give the slices (which thread ran
// when), and AUX and ITRACE_START records give the anchors (which trace offset was reached when).
#pragma once

#include <optional>

#include "timeline/timeline.hpp"

namespace ptsb::flow {

// Each call stands for one record. `thread` is null if the record does not name one.
class ScheduleBuilder {
 public:
  // `sequence` counts the slices of all schedules.
  ScheduleBuilder(Schedule& schedule, std::uint32_t& sequence)
      : schedule_(schedule), sequence_(sequence) {}

  // Makes room for what that many records give. `others` are AUX and ITRACE_START records.
  void reserve(std::size_t switches, std::size_t others);
  // For a buffer without switch records: one slice covers all of it, unless an exec changes the
  // tid.
  void owned_by(const ThreadLife* thread) { open(thread, Tick{0}); }
  void switched_in(const ThreadLife* thread, Tick tick, bool names_previous);
  void switched_out(const ThreadLife* thread, Tick tick);
  // Follows switched_out() if the record also names the next thread.
  void switches_to(const ThreadLife* thread, Tick tick);
  // `last_exit`: when the last other thread of the process exited. An exec waits for that.
  void executed(const ThreadLife* thread, Tick tick, Time last_exit);
  void exited(const ThreadLife* thread, Tick tick, bool ends_trace);
  void records_lost(const ThreadLife* running, Tick tick);
  // An ITRACE_START and an AUX record. Each shows that the thread was on the CPU.
  void starts_trace(const ThreadLife* thread, Tick tick);
  void stops_trace(const ThreadLife* thread, Tick tick);

  // The same two records, for the anchors. Called even if there are no switch records.
  void trace_started(Tick tick);
  void trace_written(const model::TraceWritten& written, const ThreadLife* thread, Tick tick);

  // Call after each record.
  void saw(Tick tick) { last_record_ = tick; }
  // Call after the last record.
  void finish(bool has_trace);
  // Anchors a change that the caller gave by trace offset. Call after finish(), in offset order.
  void changed_at(std::uint64_t offset, Tick tick);
  [[nodiscard]] Tick last_record() const { return last_record_; }
  [[nodiscard]] bool is_running(const ThreadLife* thread) const;
  [[nodiscard]] bool empty() const { return schedule_.slices.empty(); }
  [[nodiscard]] const Schedule& schedule() const { return schedule_; }

 private:
  struct Written {
    model::TraceWritten bytes;
    Tick started{}, stopped{};  // `started` is 0 without an ITRACE_START
    const ThreadLife* thread = nullptr;
    bool overlaps = false;            // with the bytes of the record before or after it
    bool follows_truncation = false;  // see Anchor
  };

  Slice& open(const ThreadLife* thread, Tick tick);
  void open_unknown_past();
  void open_unrecorded(const ThreadLife* thread, Tick tick);
  void confirm(Tick tick);
  void add_anchors(const Written& written);

  Schedule& schedule_;
  std::uint32_t& sequence_;
  std::optional<Written> written_;  // the last AUX record, whose anchors depend on the next
  Tick started_{};                  // the first ITRACE_START since the last AUX
  Tick last_record_{};
  Tick last_seen_{};     // the thread of the last slice was still on the CPU then
  bool on_cpu_ = false;  // the last slice has not been switched out
  bool has_exited_ = false;
  bool awaits_switch_in_ = false;
  bool unconfirmed_ = false;  // only the previous thread's switch-out names the last slice's thread
};

}  // namespace ptsb::flow
