// The CPUs: which task each runs, what it executes, and when its tracer is on.
#pragma once

#include "synth/task.hpp"

namespace ptsb::synth {

inline bool is_kernel_address(Address address) { return raw(address) >> 63 != 0; }

class Cores {
 public:
  Cores(const Options& options, Clock& clock, Recorder& recorder);

  [[nodiscard]] Memory& kernel_memory() { return kernel_memory_; }
  [[nodiscard]] Memory& memory_at(const Task& task, Address address) {
    return is_kernel_address(address) ? kernel_memory_ : *task.process->memory;
  }
  void set_kernel_entry(Address entry) { kernel_entry_ = entry; }
  void set_switch_function(Address address) { switch_function_ = address; }
  [[nodiscard]] const std::shared_ptr<Task>& idle_task(Cpu cpu) { return core(cpu).idle; }
  [[nodiscard]] Buffer& buffer(const Task& task);

  // cores.cpp: scheduling.
  // `announced` is false for a task whose events are enabled while it already runs.
  void switch_in(Task& task, bool announced = true);
  void switch_out(Task& task, bool preempted);
  void move(Task& task, Cpu cpu);
  void hand_over(Task& task, Task& next);
  // Stops a per-task trace, which Linux does before it writes the task's EXIT record.
  void detach(Task& task);
  // A buffer interrupt: the task's tracer stops, with an AUX record, while perf reads.
  void drain(Task& task);
  // The task's tracer is off while its trace is copied into a sample. No AUX record tells.
  void sample(Task& task);
  // Switches off every tracer, and returns the tasks whose tracer was on.
  std::vector<Task*> stop_all();
  void with_tracers_stopped(const std::function<void()>& action);

  // losses.cpp.
  void lose(Task& task, Loss loss);
  void recover(Task& task);

  template <class Body>
  void record(const Task& task, const Body& body,
              Recorder::Source source = Recorder::Source::tracking) {
    Buffer& target = buffer(task);
    recorder_.write(target, recorder_.stamp(target, task.ids(), source), body, source);
  }

  // execution.cpp.
  // Gets the task onto its CPU and into the kernel, by an interrupt if it is not there.
  void enter_kernel(Task& task);
  void interrupt(Task& task, std::optional<Address> handler);
  // Gets the task onto its CPU, and out of a kernel that is not traced. Returns its next address.
  Address resume(Task& task);
  Instruction fetch(Task& task);
  // After a system call, a `destination` in user code is where the kernel will return to.
  void execute(Task& task, const Instruction& instruction, Address destination,
               std::optional<std::uint64_t> written = {});
  void abort_transaction(Task& task);
  // The task's tracer, after any PSB or TIP.PGE that is due before the next instruction.
  Tracer& tracer_at_work(Task& task);

 private:
  struct Core {
    std::shared_ptr<Task> idle;
    Task* current = nullptr;
    std::shared_ptr<Buffer> buffer{};
  };

  Core& core(Cpu cpu);
  void switch_to(Core& core, Task& next, bool preempted, bool announced = true);
  [[nodiscard]] bool swaps_events(const Task& previous, const Task& next) const;
  void announce_switch_out(const Task& previous, const Task& next, bool preempted);
  void announce_switch_in(const Task& previous, const Task& next);
  [[nodiscard]] bool is_traced(const Task& task) const;
  void start_tracing(Task& task);
  void stop_tracing(Task& task);

  [[nodiscard]] bool is_disabled(const Buffer& buffer) const;
  void pause(Loss loss);
  void end_pause();

  [[nodiscard]] CodeAddress code_address(const Task& task, Address address) const;
  [[nodiscard]] CodeAddress::Visibility filtered_visibility(const Task& task,
                                                            Address address) const;
  [[nodiscard]] Address kernel_entry() const;
  [[nodiscard]] std::optional<Instruction> kernel_instruction(const Task& task) const;
  [[nodiscard]] bool is_about_to_switch(const Task& task) const;
  void enter_switch_function(Task& task);
  void skip_switch_function_entry(Task& task);
  CodeAddress push_kernel_frame(Task& task, std::optional<Address> handler);
  void follow_transaction(Task& task, const Instruction& instruction);

  const Options& options_;
  Clock& clock_;
  Recorder& recorder_;
  std::vector<Core> cores_;
  Memory kernel_memory_;
  std::optional<Address> kernel_entry_, switch_function_;
  EventContext cpu_wide_events_;
  bool paused_ = false;
  std::uint32_t losing_buffers_ = 0;
};

}  // namespace ptsb::synth
