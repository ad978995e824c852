// Keeps the length of a wait that ended by its own timer. While other threads are stepped, the
// story's clock runs far slower than the real one, so such a wait ends too early for the story. Its
// thread is then held back until the story's clock has caught up.
#pragma once

#include <chrono>
#include <map>

#include "synth/stepper/tracee.hpp"

namespace ptsb::synth {

class Stopwatch {
 public:
  [[nodiscard]] std::uint64_t nanoseconds() const {
    const std::chrono::nanoseconds passed = std::chrono::steady_clock::now() - start_;
    return static_cast<std::uint64_t>(passed.count());
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

class Timeouts {
 public:
  // A call that restarts goes on with the wait that it began.
  void begin_call(const Tracee& tracee, Time now) {
    calls_.try_emplace(tracee.id(), Call{now, tracee.times_off_cpu(), {}});
  }
  // True if the thread is now held.
  bool end_call(const Tracee& tracee) {
    if (tracee.will_restart()) return false;
    const auto entry = calls_.extract(tracee.id());
    if (!entry || !tracee.timed_out()) return false;
    const Call& call = entry.mapped();
    const Time due{raw(call.began) + call.real.nanoseconds()};
    // The stop at the end of the call counts once. With a timeout of 0, there is no other.
    if (tracee.times_off_cpu() <= call.times_off_cpu + 1) return false;
    held_.emplace(due, tracee.id());
    return true;
  }
  void forget(pid_t id) {
    calls_.erase(id);
    std::erase_if(held_, [id](const auto& entry) { return entry.second == id; });
  }

  // Nanoseconds until the first held thread is due; nothing if none is held.
  [[nodiscard]] std::optional<std::uint64_t> time_left(Time now) const {
    if (held_.empty()) return {};
    return raw(std::max(held_.begin()->first, now)) - raw(now);
  }
  pid_t release_first() {
    steps_ = 0;
    return held_.extract(held_.begin()).mapped();
  }

  // Counts a step of another thread. That one may spin until a held thread goes on, so after many
  // steps this says to wait no longer. It says so ever sooner, which bounds the steps of a whole
  // run.
  bool runs_out_of_patience() {
    steps_ = held_.empty() ? 0 : steps_ + 1;
    if (steps_ <= patience_) return false;
    patience_ /= 2;
    return true;
  }

 private:
  struct Call {
    Time began;
    std::uint64_t times_off_cpu;
    Stopwatch real;
  };

  std::map<pid_t, Call> calls_;
  std::multimap<Time, pid_t> held_;  // by when each is due
  std::uint64_t steps_ = 0;
  std::uint64_t patience_ = 100'000;
};

}  // namespace ptsb::synth
