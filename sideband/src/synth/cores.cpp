#include "synth/cores.hpp"

#include "pevent/sample.hpp"
#include "synth/sched_switch.hpp"

namespace ptsb::synth {
namespace {

// A thread other than the leader has given up its ids by the time of its last switch.
TaskOnCpu ids_at_last_switch(const Task& task) {
  if (!task.exited || raw(task.pid) == raw(task.tid)) return task.ids();
  return {pevent::no_pid, pevent::no_tid, task.cpu};
}

}  // namespace

Cores::Cores(const Options& options, Clock& clock, Recorder& recorder)
    : options_(options), clock_(clock), recorder_(recorder) {
  const auto no_process = std::make_shared<Process>();
  for (std::uint32_t index = 0; index < options.cpus; ++index) {
    const Cpu cpu{index};
    Core core{std::make_shared<Task>(Task{.comm = "swapper/" + std::to_string(index),
                                          .process = no_process,
                                          .cpu = cpu,
                                          .frames = {{}, {}}})};
    core.current = core.idle.get();
    if (options.mode != Mode::per_thread) core.buffer = recorder.add_buffer(cpu, pevent::no_tid);
    cores_.push_back(std::move(core));
  }
}

Buffer& Cores::buffer(const Task& task) {
  Buffer* found =
      options_.mode == Mode::per_thread ? task.buffer.get() : core(task.cpu).buffer.get();
  if (found == nullptr) throw Impossible("the idle task has no buffer of its own");
  return *found;
}

void Cores::switch_in(Task& task, bool announced) {
  Core& target = core(task.cpu);
  // A CPU-wide trace is on from the start. To keep unused CPUs out of the recording, it starts at
  // the first use.
  if (options_.mode == Mode::cpu_wide && !target.buffer->tracer.started())
    start_tracing(*target.idle);
  if (target.current != &task) switch_to(target, task, true, announced);
}

void Cores::switch_out(Task& task, bool preempted) {
  Core& home = core(task.cpu);
  if (home.current == &task && !task.idle()) switch_to(home, *home.idle, preempted);
}

void Cores::move(Task& task, Cpu cpu) {
  core(cpu);
  if (cpu != task.cpu) {
    if (task.idle()) throw Impossible("an idle task cannot leave its CPU");
    switch_out(task, true);
  }
  task.cpu = cpu;
  switch_in(task);
}

void Cores::hand_over(Task& task, Task& next) {
  if (&next == &task || next.exited || next.idle()) {
    throw Impossible("only another live thread can take its CPU");
  }
  switch_in(task);
  switch_out(next, true);
  next.cpu = task.cpu;
  switch_to(core(task.cpu), next, false);
}

void Cores::detach(Task& task) {
  if (options_.mode != Mode::cpu_wide) stop_tracing(task);
}

void Cores::drain(Task& task) {
  stop_tracing(task);
  recorder_.read_buffers();
  clock_.pass_unless_held(options_.kernel_delay);
  buffer(task).tracer.start(false);
}

void Cores::sample(Task& task) {
  const Address ip = resume(task);
  if (is_disabled(buffer(task))) throw Impossible("the trace event is disabled");
  buffer(task).tracer.stop(ip);
  recorder_.write_sample(buffer(task), task.ids(), ip, task.in_kernel());
  clock_.pass_unless_held(options_.kernel_delay);
  if (is_traced(task)) buffer(task).tracer.start(false);
}

std::vector<Task*> Cores::stop_all() {
  std::vector<Task*> stopped;
  for (Core& each : cores_) {
    Task& task = *each.current;
    if (is_traced(task) && buffer(task).tracer.started()) stopped.push_back(&task);
    stop_tracing(task);
  }
  clock_.pass_unless_held(options_.kernel_delay);
  return stopped;
}

void Cores::with_tracers_stopped(const std::function<void()>& action) {
  const std::vector<Task*> stopped = stop_all();
  action();
  for (Task* task : stopped) start_tracing(*task);
}

Cores::Core& Cores::core(Cpu cpu) {
  if (raw(cpu) >= cores_.size()) {
    throw Impossible("there is no CPU " + std::to_string(raw(cpu)) + "; see Options::cpus");
  }
  return cores_[raw(cpu)];
}

void Cores::switch_to(Core& core, Task& next, bool preempted, bool announced) {
  Task& previous = *core.current;
  if (!previous.in_kernel()) interrupt(previous, {});
  const bool swaps = swaps_events(previous, next);
  if (swaps && options_.kernel && !is_about_to_switch(previous)) {
    // The trace of a swap would have to show __switch_to, so the idle task runs in between.
    switch_to(core, *core.idle, preempted);
    return switch_to(core, next, true, announced);
  }
  announce_switch_out(previous, next, preempted);
  if (swaps || options_.mode == Mode::cpu_wide) {
    enter_switch_function(previous);
    // The CPU runs on in the same code; only the stack changes.
    next.frame().ip = previous.frame().ip;
    core.buffer->tracer.confirm();
    recorder_.collect(*core.buffer);
    if (swaps) std::swap(previous.events, next.events);
    core.current = &next;
  } else {
    stop_tracing(previous);
    core.current = &next;
    skip_switch_function_entry(next);
    start_tracing(next);
  }
  if (announced || recorder_.session().switches() != pevent::SwitchSource::per_task) {
    announce_switch_in(previous, next);
  }
  if (options_.kernel) clock_.pass_unless_held(options_.kernel_delay);
}

// Between tasks that inherited their events from one original, Linux swaps the perf contexts, and
// the trace runs on.
bool Cores::swaps_events(const Task& previous, const Task& next) const {
  return is_traced(previous) && is_traced(next) && previous.events.is_related_to(next.events);
}

void Cores::announce_switch_out(const Task& previous, const Task& next, bool preempted) {
  namespace misc = pevent::misc_bit;
  const auto out =
      static_cast<std::uint16_t>(misc::switch_out | (preempted ? misc::switch_out_preempt : 0));
  const pevent::SwitchSource switches = recorder_.session().switches();
  if (switches == pevent::SwitchSource::cpu_wide) {
    const auto source = recorder_.session().switch_source();
    Buffer& target = buffer(previous);
    recorder_.write(target, recorder_.stamp(target, ids_at_last_switch(previous), source),
                    pevent::SwitchCpuWide{next.pid, next.tid, out}, source);
  } else if (switches == pevent::SwitchSource::per_task && !previous.idle() && !previous.exited) {
    record(previous, pevent::Switch{out});
  } else if (switches == pevent::SwitchSource::tracepoint) {
    const auto source = recorder_.session().switch_source();
    const Code fields =
        sched_switch_data({previous.tid, previous.comm}, {next.tid, next.comm}, preempted);
    const pevent::Sample sample{
        .id = recorder_.stamp(buffer(previous), ids_at_last_switch(previous), source),
        .period = 1,
        .raw = fields,
        .misc = misc::kernel};
    recorder_.write(buffer(previous), sample.id, sample, source);
  }
}

void Cores::announce_switch_in(const Task& previous, const Task& next) {
  const pevent::SwitchSource switches = recorder_.session().switches();
  if (switches == pevent::SwitchSource::cpu_wide) {
    const TaskOnCpu other = ids_at_last_switch(previous);
    record(next, pevent::SwitchCpuWide{other.pid, other.tid}, recorder_.session().switch_source());
  } else if (switches == pevent::SwitchSource::per_task && !next.idle()) {
    record(next, pevent::Switch{});
  }
}

bool Cores::is_traced(const Task& task) const {
  return options_.mode == Mode::cpu_wide || (!task.idle() && !task.exited);
}

void Cores::start_tracing(Task& task) {
  if (!is_traced(task)) return;
  Buffer& target = buffer(task);
  if (is_disabled(target)) {
    // Nothing is written, but the tracer runs muted to list the instructions that the trace misses.
    target.tracer.lose();
    return target.tracer.start(false);
  }
  if (!target.loss || target.loss == Loss::records) target.tracer.end_loss();
  EventContext& events = options_.mode == Mode::cpu_wide ? cpu_wide_events_ : task.events;
  const auto start = events.start(options_.mode == Mode::per_thread ? 0 : raw(task.cpu));
  if (start.writes_itrace_start) {
    record(task, pevent::ItraceStart{task.pid, task.tid}, Recorder::Source::trace);
  }
  // The return stack belongs to the CPU, and stays there.
  if (options_.mode == Mode::per_thread) target.tracer.forget_returns();
  target.tracer.start(start.writes_psb);
}

void Cores::stop_tracing(Task& task) {
  if (!is_traced(task) || !buffer(task).tracer.started()) return;
  buffer(task).tracer.stop(task.frame().ip.value_or(Address{}));
  if (!is_disabled(buffer(task))) recorder_.announce_trace(buffer(task), task.ids());
}

}  // namespace ptsb::synth
