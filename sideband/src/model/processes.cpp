#include "model/processes.hpp"

namespace ptsb::model {

const std::shared_ptr<Process>& Processes::process(Pid pid) {
  auto& slot = processes_[pid];
  if (!slot) slot = std::make_shared<Process>(Process{.pid = pid});
  return slot;
}

ThreadState& Processes::thread(Task task) {
  const auto known = threads_.find(task.tid);
  if (known != threads_.end() &&
      (task.pid == pevent::no_pid || task.pid == known->second.task.pid)) {
    return known->second;
  }
  if (task.pid == pevent::no_pid) task.pid = Pid{raw(task.tid)};
  const ThreadState* leader = find(Tid{raw(task.pid)});
  return start_thread(task, leader != nullptr ? leader->comm : std::string());
}

std::shared_ptr<Process> Processes::find(Pid pid) const {
  const auto found = processes_.find(pid);
  return found == processes_.end() ? nullptr : found->second;
}

const ThreadState* Processes::find(Tid tid) const {
  const auto found = threads_.find(tid);
  return found == threads_.end() ? nullptr : &found->second;
}

void Processes::apply(const Mapped& mapped) {
  Process& target = *process(mapped.task.pid);
  target.space = target.space.with(mapped.origin);
}

void Processes::apply(const Unmapped& unmapped) {
  Process& target = *process(unmapped.pid);
  target.space = target.space.without(unmapped.begin, unmapped.end);
}

bool Processes::apply(const Forked& forked) {
  // A new process has its pid as its tid. The parent's pid alone does not tell, as perf also makes
  // up FORK records for threads that it finds running.
  const bool is_process =
      forked.child.pid != forked.parent.pid && raw(forked.child.pid) == raw(forked.child.tid);
  const ThreadState* parent_thread = find(forked.parent.tid);
  std::string comm = parent_thread != nullptr ? parent_thread->comm : std::string();
  if (!forked.inherits) {
    // Nothing happened: the record only says that the task exists.
    thread(forked.child);
    return false;
  }
  if (is_process) {
    const auto parent = find(forked.parent.pid);
    forget(forked.child.pid);
    if (parent) process(forked.child.pid)->space = parent->space;
  } else if (forked.parent.pid == forked.child.pid) {
    thread(forked.parent);
  }
  start_thread(forked.child, std::move(comm));
  return is_process;
}

void Processes::apply(const Named& named) {
  if (!named.exec) {
    thread(named.task).comm = named.comm;
    return;
  }
  // An exec ends all other threads. If a thread other than the leader calls it, that thread takes
  // over the leader's tid.
  const auto old = process(named.task.pid);
  const ThreadState* leader = find(named.task.tid);
  const bool leader_exited = leader != nullptr && leader->exited;
  bool takes_over = false;
  for (const Tid tid : old->tids) {
    const auto other = threads_.find(tid);
    if (tid == named.task.tid || other == threads_.end() || other->second.task.pid != old->pid) {
      continue;
    }
    takes_over |= leader_exited && !other->second.exited;
    threads_.erase(other);
  }
  ThreadState& state = takes_over ? start_thread(named.task, {}) : thread(named.task);
  state.comm = named.comm;
  state.exited = false;  // a setuid exec reports an exit
  processes_[named.task.pid] = std::make_shared<Process>(
      Process{.pid = named.task.pid, .live_threads = 1, .tids = {named.task.tid}});
}

bool Processes::apply(const Exited& exited) {
  ThreadState& state = thread(exited.task);
  if (state.exited) return false;
  end_thread(state);
  return process(state.task.pid)->live_threads == 0;
}

void Processes::forget(Pid pid) {
  const auto found = processes_.find(pid);
  if (found == processes_.end()) return;
  for (const Tid tid : found->second->tids) {
    const ThreadState* state = find(tid);
    if (state != nullptr && state->task.pid == pid) threads_.erase(tid);
  }
  processes_.erase(found);
}

ThreadState& Processes::start_thread(Task task, std::string comm) {
  const auto [slot, fresh] = threads_.try_emplace(task.tid);
  if (!fresh) end_thread(slot->second);
  slot->second = {task, std::move(comm), ++serials_};
  Process& owner = *process(task.pid);
  ++owner.live_threads;
  owner.tids.push_back(task.tid);
  return slot->second;
}

void Processes::end_thread(ThreadState& state) {
  if (state.exited) return;
  state.exited = true;
  const auto owner = find(state.task.pid);
  if (owner && owner->live_threads > 0) --owner->live_threads;
}

}  // namespace ptsb::model
