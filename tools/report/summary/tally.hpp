// Counts a flow's instructions and gaps, without looking at its runs.
#pragma once

#include <map>

#include "sideband/thread_map.hpp"

namespace ptsb::report {

class Tally {
 public:
  struct ThreadCount {
    Thread thread;  // with its last comm
    std::uint64_t instructions = 0;
    std::uint64_t uncertain = 0;  // of the instructions
    std::uint64_t gaps = 0;
  };

  // The gaps of one cause and file.
  struct GapCount {
    Gap first;
    std::uint64_t count = 0;
    std::map<Tid, std::uint64_t> by_tid;
  };

  void add(const Item& item);

  [[nodiscard]] std::uint64_t instructions() const { return instructions_; }
  [[nodiscard]] std::uint64_t uncertain() const;
  [[nodiscard]] const std::map<Doubt, std::uint64_t>& doubts() const { return doubts_; }
  [[nodiscard]] const ThreadMap<ThreadCount>& threads() const { return threads_; }
  [[nodiscard]] const auto& gaps() const { return gaps_; }
  // No flow is uncertain, and the only gaps are the edges of snapshots.
  [[nodiscard]] bool is_complete() const;

 private:
  ThreadCount& count_of(const Thread& thread);

  std::uint64_t instructions_ = 0;
  std::map<Doubt, std::uint64_t> doubts_;
  ThreadMap<ThreadCount> threads_;
  std::map<std::pair<GapCause, std::string>, GapCount> gaps_;
};

}  // namespace ptsb::report
