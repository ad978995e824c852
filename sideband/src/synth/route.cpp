#include "synth/route.hpp"

namespace ptsb::synth {
namespace {

constexpr std::uint64_t max_steps_without_choice = 1'000'000;

Impossible missing_choice(const Instruction& branch) {
  return Impossible{"the branch at " + to_text(branch.address) + " needs " +
                    (branch.kind == Instruction::Kind::conditional ? "an outcome" : "a target")};
}

}  // namespace

Route::Route(Machine& machine, Task& task, std::string_view outcomes,
             const Thread::Addresses& targets)
    : machine_(machine),
      cores_(machine.cores()),
      task_(task),
      outcomes_(outcomes),
      targets_(targets) {
  if (outcomes.find_first_not_of("TN") != std::string_view::npos) {
    throw Impossible("an outcome is T or N");
  }
}

void Route::run() {
  for (;; count_step_without_choice()) {
    const Instruction instruction = cores_.fetch(task_);
    const std::optional<Address> next = destination(instruction);
    if (!next && used_up()) return;
    if (!next) throw missing_choice(instruction);
    cores_.execute(task_, instruction, *next);
    if (instruction.kind == Instruction::Kind::system_call && used_up()) return;
  }
}

void Route::run_to(Address end) {
  for (; !used_up() || cores_.resume(task_) != end; count_step_without_choice()) step_once();
}

void Route::step(std::uint64_t count) {
  for (; count > 0; --count) step_once();
  require_used_up();
}

void Route::wander(std::uint64_t count) {
  for (; count > 0; --count) {
    const Instruction instruction = cores_.fetch(task_);
    std::optional<Address> next = fixed_destination(instruction);
    if (instruction.kind == Instruction::Kind::conditional) {
      next = machine_.random_below(2) == 0 ? instruction.next : instruction.target;
    } else if (!next) {
      if (targets_.empty()) throw missing_choice(instruction);
      next = targets_[machine_.random_below(targets_.size())].value;
    }
    cores_.execute(task_, instruction, *next);
  }
}

std::optional<Address> Route::fixed_destination(const Instruction& instruction) const {
  using Kind = Instruction::Kind;
  switch (instruction.kind) {
    case Kind::jump:
    case Kind::call:
      return instruction.target;
    case Kind::ret:
      if (task_.frame().calls.empty()) return {};
      return task_.frame().calls.back();
    case Kind::kernel_return:
      if (!task_.in_kernel()) return {};
      return task_.frames[task_.frames.size() - 2].ip;
    case Kind::conditional:
    case Kind::indirect_jump:
    case Kind::indirect_call:
    case Kind::far_branch:
      return {};
    default:
      return instruction.next;
  }
}

std::optional<Address> Route::destination(const Instruction& instruction) {
  if (const auto fixed = fixed_destination(instruction)) return fixed;
  std::optional<Address> chosen;
  if (instruction.kind != Instruction::Kind::conditional) {
    if (targets_.empty()) return {};
    chosen = targets_.front().value;
    targets_ = targets_.subspan(1);
  } else {
    if (outcomes_.empty()) return {};
    chosen = outcomes_.front() == 'T' ? instruction.target : instruction.next;
    outcomes_.remove_prefix(1);
  }
  steps_without_choice_ = 0;
  return chosen;
}

void Route::step_once() {
  const Instruction instruction = cores_.fetch(task_);
  const std::optional<Address> next = destination(instruction);
  if (!next) throw missing_choice(instruction);
  cores_.execute(task_, instruction, *next);
}

void Route::count_step_without_choice() {
  if (++steps_without_choice_ == max_steps_without_choice) {
    throw Impossible("the code loops for ever near " + to_text(cores_.resume(task_)));
  }
}

void Route::require_used_up() const {
  if (used_up()) return;
  throw Impossible(std::to_string(outcomes_.size()) + " outcomes and " +
                   std::to_string(targets_.size()) + " targets are left over");
}

}  // namespace ptsb::synth
