// The processes and threads of the recorded machine, and what each change does to them.
#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/address_space.hpp"
#include "model/change.hpp"

namespace ptsb::model {

// A process from one fork or exec to the next exec, which replaces this object with a new one.
struct Process {
  Pid pid{};
  AddressSpace space;
  std::size_t live_threads = 0;
  std::vector<Tid> tids;  // every thread it has had
};

struct ThreadState {
  Task task;
  std::string comm;
  std::uint32_t serial = 0;  // from 1; a reused tid gets a new one
  bool exited = false;
};

class Processes {
 public:
  // Both create the process or thread if no record has announced it.
  const std::shared_ptr<Process>& process(Pid pid);
  ThreadState& thread(Task task);

  [[nodiscard]] bool knows(Pid pid) const { return processes_.contains(pid); }
  [[nodiscard]] std::shared_ptr<Process> find(Pid pid) const;
  [[nodiscard]] const ThreadState* find(Tid tid) const;

  void apply(const Mapped& mapped);
  void apply(const Unmapped& unmapped);
  // Whether the child is a process rather than a thread.
  bool apply(const Forked& forked);
  void apply(const Named& named);
  // Whether that was the last thread. The process is kept, as its task runs on in the kernel for a
  // while.
  bool apply(const Exited& exited);

  // Drops a process and its threads.
  void forget(Pid pid);

 private:
  ThreadState& start_thread(Task task, std::string comm);
  void end_thread(ThreadState& state);

  std::unordered_map<Pid, std::shared_ptr<Process>> processes_;
  std::unordered_map<Tid, ThreadState> threads_;
  std::uint32_t serials_ = 0;
};

}  // namespace ptsb::model
