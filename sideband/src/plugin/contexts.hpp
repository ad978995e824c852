// A session's contexts by pid, and what forks, execs and exits do to them.
#pragma once

#include <deque>
#include <unordered_map>

#include "plugin/context.hpp"

namespace ptsb::plugin {

class Contexts {
 public:
  explicit Contexts(std::shared_ptr<SharedState> shared) : shared_(std::move(shared)) {}

  std::shared_ptr<Context> get(Pid pid);
  [[nodiscard]] Context* find(Pid pid) const;
  // False if the pid now has another context, or none.
  bool remove(const Context& context);

  void apply(const model::Forked& forked);
  void apply(const model::Named& named);
  void apply(const model::Exited& exited);
  // Notes a thread that runs, so that its process does not count as dead.
  void saw(Task task);

  // The thread's name, or else its process's.
  [[nodiscard]] const char* comm(Task task) const;

 private:
  void free_exited_contexts();

  std::shared_ptr<SharedState> shared_;
  model::Processes processes_;
  std::unordered_map<Pid, std::shared_ptr<Context>> by_pid_;
  std::deque<std::weak_ptr<model::Process>> exited_;  // oldest first
};

}  // namespace ptsb::plugin
