// Counts each thread's instructions and gaps.
#pragma once

#include "sideband/thread_map.hpp"

namespace ptsb::report {

struct ThreadCount {
  Thread thread;  // with its last comm
  std::uint64_t instructions = 0;
  std::uint64_t uncertain = 0;  // of the instructions
  std::uint64_t gaps = 0;
  std::uint64_t last_position = 0;
};

// A value for Flow::fold().
class ThreadCounts {
 public:
  static constexpr bool joins_batches = true;

  void add(const Item& item, std::uint64_t position) {
    if (const auto* batch = std::get_if<Batch>(&item)) {
      const std::uint64_t uncertain = batch->doubt != Doubt::none ? batch->instructions : 0;
      add({batch->place.thread, batch->instructions, uncertain, 0, position});
    } else if (const auto* gap = std::get_if<Gap>(&item)) {
      add({gap->place.thread, 0, 0, 1, position});
    }
  }
  void merge(const ThreadCounts& other) {
    other.for_each([&](const ThreadCount& count) { add(count); });
  }
  // In the order of their tids.
  template <class Visit>
  void for_each(Visit&& visit) const {
    counts_.for_each(visit);
  }

 private:
  void add(const ThreadCount& more) {
    ThreadCount& count = counts_.of(more.thread);
    count.instructions += more.instructions;
    count.uncertain += more.uncertain;
    count.gaps += more.gaps;
    if (more.last_position < count.last_position) return;
    count.thread = more.thread;
    count.last_position = more.last_position;
  }

  ThreadMap<ThreadCount> counts_;
};

}  // namespace ptsb::report
