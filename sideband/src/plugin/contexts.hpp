// A session's contexts, one for each process of the model that has needed one.
#pragma once

#include <deque>
#include <unordered_map>

#include "plugin/context.hpp"

namespace ptsb::plugin {

class Contexts {
 public:
  explicit Contexts(std::shared_ptr<Commons> commons) : commons_(std::move(commons)) {}

  std::shared_ptr<Context> get(Pid pid);
  [[nodiscard]] Context* find(Pid pid) const;
  // False if it is not the context of its pid.
  bool remove(const Context& context);

  void apply(const model::Forked& forked);
  void apply(const model::Named& named);
  void apply(const model::Exited& exited);
  // Notes a thread that runs, so that its process does not count as dead.
  void saw(Task task);

  // Of the thread, or failing that of the process.
  [[nodiscard]] const char* comm(Task task) const;

 private:
  void free_the_dead();

  std::shared_ptr<Commons> commons_;
  model::Processes processes_;
  std::unordered_map<Pid, std::shared_ptr<Context>> by_pid_;
  std::deque<std::weak_ptr<model::Process>> dead_;  // in order of death
};

}  // namespace ptsb::plugin
