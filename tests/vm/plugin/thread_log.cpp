#include "thread_log.hpp"

namespace ptsb::vm {

void ThreadLog::flush() {
  if (!steps_.empty()) machine_.truth.write(index_, steps_);
  steps_.clear();
}

void ThreadLog::switch_task() {
  // A thread's blocks must stay in order when it moves to another CPU.
  flush();
  if (known_ids_ != 0 && machine_.tid_offset_in_task == 0) find_tid_offset(cpu_.get(Register::rdi));
  task_ = cpu_.get(Register::rsi);
  reread_tid();
}

void ThreadLog::reread_tid() {
  if (task_ == 0 || machine_.tid_offset_in_task == 0) return;
  // With page-table isolation, the user's tables do not map the task.
  const auto tid = cpu_.load<std::uint32_t>(task_ + machine_.tid_offset_in_task).value_or(tid_);
  if (tid != tid_) flush();
  tid_ = tid;
}

void ThreadLog::find_tid_offset(std::uint64_t task) {
  constexpr std::uint64_t searched_size = 8192;
  for (std::uint64_t offset = 0; offset < searched_size; offset += sizeof tid_) {
    if (cpu_.word_at(task + offset) != known_ids_) continue;
    machine_.tid_offset_in_task = offset;
    return;
  }
}

}  // namespace ptsb::vm
