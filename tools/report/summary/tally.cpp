#include "report/summary/tally.hpp"

#include <algorithm>

namespace ptsb::report {

void Tally::add(const Item& item) {
  if (const auto* batch = std::get_if<Batch>(&item)) {
    ThreadCount& count = count_of(batch->place.thread);
    count.instructions += batch->instructions;
    instructions_ += batch->instructions;
    if (batch->doubt != Doubt::none) {
      count.uncertain += batch->instructions;
      doubts_[batch->doubt] += batch->instructions;
    }
  } else if (const auto* gap = std::get_if<Gap>(&item)) {
    ++count_of(gap->place.thread).gaps;
    GapCount& count = gaps_[{gap->cause, gap->file}];
    if (count.count++ == 0) count.first = *gap;
    ++count.by_tid[gap->place.thread.tid];
  }
}

Tally::ThreadCount& Tally::count_of(const Thread& thread) {
  ThreadCount& count = threads_.of(thread);
  count.thread = thread;
  return count;
}

std::uint64_t Tally::uncertain() const {
  std::uint64_t sum = 0;
  for (const auto& doubt : doubts_) sum += doubt.second;
  return sum;
}

bool Tally::is_complete() const {
  return doubts_.empty() && std::all_of(gaps_.begin(), gaps_.end(), [](const auto& entry) {
           return entry.first.first == GapCause::snapshot_edge;
         });
}

}  // namespace ptsb::report
