#include "plugin/contexts.hpp"

namespace ptsb::plugin {

std::shared_ptr<Context> Contexts::get(Pid pid) {
  if (const auto found = by_pid_.find(pid); found != by_pid_.end()) return found->second;
  auto context = std::make_shared<Context>(shared_, processes_.process(pid));
  by_pid_.emplace(pid, context);
  return context;
}

Context* Contexts::find(Pid pid) const {
  const auto found = by_pid_.find(pid);
  return found == by_pid_.end() ? nullptr : found->second.get();
}

bool Contexts::remove(const Context& context) {
  const Pid pid = context.process().pid;
  if (find(pid) != &context) return false;
  processes_.forget(pid);
  by_pid_.erase(pid);
  return true;
}

void Contexts::apply(const model::Forked& forked) {
  if (!processes_.apply(forked)) return;
  by_pid_.erase(forked.child.pid);
  const Context* parent = find(forked.parent.pid);
  get(forked.child.pid)->abi = parent != nullptr ? parent->abi : Abi::unknown;
}

void Contexts::apply(const model::Named& named) {
  processes_.apply(named);
  if (!named.exec) return;
  by_pid_.erase(named.task.pid);
  get(named.task.pid);
}

void Contexts::apply(const model::Exited& exited) {
  if (!processes_.apply(exited)) return;
  exited_.emplace_back(processes_.find(exited.task.pid));
  free_exited_contexts();
}

void Contexts::saw(Task task) {
  if (task.pid != pevent::no_pid && task.tid != pevent::no_tid) processes_.thread(task);
}

const char* Contexts::comm(Task task) const {
  for (const Tid tid : {task.tid, Tid{raw(task.pid)}}) {
    const model::ThreadState* thread = processes_.find(tid);
    if (thread != nullptr && thread->task.pid == task.pid) return thread->comm.c_str();
  }
  return "";
}

// A task still runs in the kernel after its EXIT record, so the contexts of the latest exits are
// kept. A task that runs even later gets a new context, which also has the kernel's code.
void Contexts::free_exited_contexts() {
  constexpr std::size_t recent_exits = 64;
  for (std::size_t left = exited_.size(); left > recent_exits; --left) {
    const auto process = exited_.front().lock();
    exited_.pop_front();
    if (!process || process != processes_.find(process->pid) || process->live_threads > 0) continue;
    // Threads that no record has named may live on until their leader exits.
    if (processes_.find(Tid{raw(process->pid)}) == nullptr) continue;
    if (const auto found = by_pid_.find(process->pid); found != by_pid_.end()) {
      if (found->second->looked_up()) continue;
      if (found->second.use_count() > 1) {
        exited_.emplace_back(process);
        continue;
      }
      by_pid_.erase(found);
    }
    processes_.forget(process->pid);
  }
}

}  // namespace ptsb::plugin
