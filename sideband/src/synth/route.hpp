// Runs a task through its code, with the branch outcomes and targets that a step of the story
// gives.
#pragma once

#include "synth/machine.hpp"

namespace ptsb::synth {

class Route {
 public:
  Route(Machine& machine, Task& task, std::string_view outcomes, const Thread::Addresses& targets);

  void run();
  void run_to(Address end);
  void step(std::uint64_t count);
  void wander(std::uint64_t count);

 private:
  // Nothing if the instruction needs a choice.
  [[nodiscard]] std::optional<Address> fixed_destination(const Instruction& instruction) const;
  // Nothing if it needs a choice and none of its kind is left.
  std::optional<Address> destination(const Instruction& instruction);
  void step_once();
  void count_step_without_choice();
  [[nodiscard]] bool used_up() const { return outcomes_.empty() && targets_.empty(); }
  void require_used_up() const;

  Machine& machine_;
  Cores& cores_;
  Task& task_;
  std::string_view outcomes_;
  std::span<const Given<Address>> targets_;
  std::uint64_t steps_without_choice_ = 0;
};

}  // namespace ptsb::synth
