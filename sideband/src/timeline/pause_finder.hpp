// Finds where perf was told to `disable` its events and later enabled them again. No record says
// so. But perf visits each CPU to disable it, so its own thread switches in on one CPU with no
// switch-out on the CPU that it has just disabled.
#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "timeline/schedule_builder.hpp"

namespace ptsb::flow {

class PauseFinder {
 public:
  explicit PauseFinder(std::vector<Pause>& pauses) : pauses_(pauses) {}

  // For each CPU-wide switch-in record, before `cpu` is given it.
  void switched_in(const ScheduleBuilder& cpu, const ThreadLife& thread);
  // For each record, before `cpu` is given it. A pause counts only once a disabled CPU has a record
  // again; otherwise the recording simply ended.
  void before_record(const ScheduleBuilder& cpu, const SidebandRecord& record);
  // Without CPU-wide switch records, perf's own thread is not seen and no pause can be found.
  [[nodiscard]] bool sees_all_tasks() const { return !last_cpu_.empty(); }

 private:
  std::vector<Pause>& pauses_;
  std::unordered_map<const ThreadLife*, const ScheduleBuilder*> last_cpu_;
  std::unordered_set<const ScheduleBuilder*> disabled_;
};

}  // namespace ptsb::flow
