#include "timeline/pause_finder.hpp"

#include <utility>

namespace ptsb::flow {

void PauseFinder::switched_in(const ScheduleBuilder& cpu, const ThreadLife& thread) {
  const ScheduleBuilder* left = std::exchange(last_cpu_[&thread], &cpu);
  // Once a thread of the process has exited, an exec may have given its tid to another thread.
  if (left != nullptr && left != &cpu && left->is_running(&thread) &&
      thread.process->last_exit == Time{}) {
    disabled_.insert(left);
  }
}

void PauseFinder::before_record(const ScheduleBuilder& cpu, const SidebandRecord& record) {
  if (disabled_.empty() || disabled_.erase(&cpu) == 0) return;
  // Lost records explain the missing switch-out without a pause.
  if (std::holds_alternative<model::RecordsLost>(record.change)) return;
  if (pauses_.empty() || pauses_.back().until < cpu.last_record()) {
    pauses_.push_back({cpu.last_record()});
  }
  pauses_.back().until = record.timing.tick;
}

}  // namespace ptsb::flow
