// Counts each thread's instructions and gaps.
#pragma once

#include "sideband/thread_map.hpp"

namespace ptsb::report {

struct ThreadCount {
  Thread thread;  // with its last comm
  std::uint64_t instructions = 0;
  std::uint64_t uncertain = 0;  // of the instructions
  std::uint64_t gaps = 0;
};

using ThreadCounts = ThreadMap<ThreadCount>;

inline void count_item(ThreadCounts& counts, const Item& item) {
  const auto count_of = [&](const Thread& thread) -> ThreadCount& {
    ThreadCount& count = counts.of(thread);
    count.thread = thread;
    return count;
  };
  if (const auto* batch = std::get_if<Batch>(&item)) {
    ThreadCount& count = count_of(batch->place.thread);
    count.instructions += batch->instructions;
    if (batch->doubt != Doubt::none) count.uncertain += batch->instructions;
  } else if (const auto* gap = std::get_if<Gap>(&item)) {
    ++count_of(gap->place.thread).gaps;
  }
}

}  // namespace ptsb::report
