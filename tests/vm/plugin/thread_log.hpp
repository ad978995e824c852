// Knows which thread a processor runs, and logs that thread's traced instructions.
#pragma once

#include <vector>

#include "machine.hpp"
#include "vcpu.hpp"

namespace ptsb::vm {

class ThreadLog {
 public:
  ThreadLog(Machine& machine, const Vcpu& cpu, unsigned index)
      : machine_(machine), cpu_(cpu), index_(index) {}

  void add(std::uint64_t ip) {
    steps_.emplace_back(tid_, ip);
    if (steps_.size() == steps_per_block) flush();
  }
  void flush();

  // The running task holds these, as pid << 32 | tid. They show where any task keeps its tid.
  void search_for(std::uint64_t ids) { known_ids_ = ids; }

  // At the start of __switch_to(previous, next).
  void switch_task();

  // A thread that execs takes its leader's tid, just before the new page tables are loaded.
  void reread_tid();

 private:
  static constexpr std::size_t steps_per_block = 1 << 16;

  void find_tid_offset(std::uint64_t task);

  Machine& machine_;
  const Vcpu& cpu_;
  unsigned index_;
  std::vector<Step> steps_;
  std::uint64_t known_ids_ = 0;
  std::uint64_t task_ = 0;
  std::uint32_t tid_ = 0;
};

}  // namespace ptsb::vm
