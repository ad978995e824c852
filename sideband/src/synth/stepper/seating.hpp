// Gives the threads of a real command the CPUs of a story.
#pragma once

#include <algorithm>
#include <random>

#include "sideband/synth.hpp"

namespace ptsb::synth {

class Seating {
 public:
  explicit Seating(const Options& options) : seats_(options.cpus), random_(options.seed) {}

  // A thread keeps its CPU. One with none gets a free one, or else preempts another thread.
  Thread& seat(Thread& thread) {
    if (is_seated(thread)) return thread;
    std::size_t cpu = random_() % seats_.size();
    for (std::size_t tries = 0; tries < seats_.size() && seats_[cpu] != Tid{}; ++tries) {
      cpu = (cpu + 1) % seats_.size();
    }
    seats_[cpu] = thread.tid();
    return thread.on(static_cast<std::uint32_t>(cpu));
  }
  void vacate(Tid tid) { std::replace(seats_.begin(), seats_.end(), tid, Tid{}); }
  // As in Linux, a thread that waits for a CPU gets the sleeper's at once.
  void put_to_sleep(Thread& thread, const Thread& next) {
    if (is_seated(thread) && !is_seated(next)) {
      std::ranges::replace(seats_, thread.hands_cpu_to(next).tid(), next.tid());
    } else {
      put_to_sleep(thread);
    }
  }
  void put_to_sleep(Thread& thread) { vacate(thread.sleeps().tid()); }
  void migrate_now_and_then(Thread& thread) {
    if (random_() % 4 == 0) vacate(thread.tid());
  }

 private:
  [[nodiscard]] bool is_seated(const Thread& thread) const {
    return std::ranges::find(seats_, thread.tid()) != seats_.end();
  }

  std::vector<Tid> seats_;  // by CPU; 0 is idle
  std::mt19937_64 random_;
};

}  // namespace ptsb::synth
