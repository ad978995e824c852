#include "synth/cores.hpp"

#include "pevent/sample.hpp"
#include "synth/sched_switch.hpp"

namespace ptsb::synth {
namespace {

// A thread other than the leader has given up its ids by the time of its last switch.
Author last_author(const Task& task) {
  if (!task.exited || raw(task.pid) == raw(task.tid)) return task.author();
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
    if (options.mode != Mode::per_thread) core.ring = recorder.add_ring(cpu, pevent::no_tid);
    cores_.push_back(std::move(core));
  }
}

Ring& Cores::ring(const Task& task) {
  Ring* found = options_.mode == Mode::per_thread ? task.ring.get() : core(task.cpu).ring.get();
  if (found == nullptr) throw Impossible("the idle task has no buffer of its own");
  return *found;
}

void Cores::switch_in(Task& task, bool announced) {
  Core& target = core(task.cpu);
  // A CPU-wide tracer is on from the start; it is told so when the CPU is first used.
  if (options_.mode == Mode::cpu_wide && !target.ring->itrace_started) start_tracing(*target.idle);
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

void Cores::detach(Task& task) {
  if (options_.mode != Mode::cpu_wide) stop_tracing(task);
}

void Cores::pause_tracing(Task& task, const std::function<void()>& action) {
  stop_tracing(task);
  action();
  clock_.pass_unless_held(options_.kernel_delay);
  start_tracing(task);
}

void Cores::stop_all() {
  for (Core& each : cores_) stop_tracing(*each.current);
  clock_.pass_unless_held(options_.kernel_delay);
}

void Cores::start_all() {
  for (Core& each : cores_) {
    if (!each.ring || each.ring->itrace_started) start_tracing(*each.current);
  }
}

void Cores::lose(Task& task, Loss loss) {
  switch_in(task);
  Ring& target = ring(task);
  if (target.loss) throw Impossible("the buffer has not recovered from its last loss");
  if (!target.tracer.started() && loss != Loss::records) throw Impossible("nothing is traced");
  if (loss == Loss::partial) {
    target.tracer.stop(task.frame().ip.value_or(Address{}));
    target.aux_flags |= pevent::aux_flag::partial;
  }
  if (loss != Loss::records) target.tracer.lose();
  if (loss == Loss::partial) target.tracer.start(false);
  if (loss == Loss::truncated) {
    target.aux_flags |= pevent::aux_flag::truncated;
    recorder_.announce_trace(target, task.author());
  }
  target.loss = loss;
}

void Cores::recover(Task& task) {
  switch_in(task);
  Ring& target = ring(task);
  const std::optional<Loss> loss = std::exchange(target.loss, {});
  if (!loss) throw Impossible("the buffer is losing nothing");
  const Address ip = task.frame().ip.value_or(Address{});
  if (loss == Loss::records) {
    const auto source = Recorder::Source::tracking;
    record(task, pevent::Lost{recorder_.session().id(source, target.index),
                              std::exchange(target.lost_records, 0)});
  } else if (loss == Loss::overflow) {
    target.tracer.end_overflow(spot(task, ip));
  } else {
    target.tracer.stop(ip);
    target.tracer.packets().mute(false);
    target.tracer.forget_returns();
    clock_.pass_unless_held(options_.kernel_delay);
    target.tracer.start(loss == Loss::truncated);
  }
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
  announce_switch_out(previous, next, preempted);
  if (options_.mode == Mode::cpu_wide) {
    enter_switch_function(previous);
    // The CPU runs on in the same code; only the stack changes.
    next.frame().ip = previous.frame().ip;
    core.ring->tracer.confirm();
    recorder_.collect(*core.ring);
  } else {
    stop_tracing(previous);
  }
  core.current = &next;
  if (options_.mode != Mode::cpu_wide) start_tracing(next);
  if (announced || recorder_.session().switches() != pevent::SwitchSource::per_task) {
    announce_switch_in(previous, next);
  }
  if (options_.kernel) clock_.pass_unless_held(options_.kernel_delay);
}

void Cores::announce_switch_out(const Task& previous, const Task& next, bool preempted) {
  namespace misc = pevent::misc_bit;
  const auto out =
      static_cast<std::uint16_t>(misc::switch_out | (preempted ? misc::switch_out_preempt : 0));
  const pevent::SwitchSource switches = recorder_.session().switches();
  if (switches == pevent::SwitchSource::cpu_wide) {
    const auto source = Recorder::Source::tracking;
    Ring& target = ring(previous);
    recorder_.write(target, recorder_.stamp(target, last_author(previous), source),
                    pevent::SwitchCpuWide{next.pid, next.tid, out}, source);
  } else if (switches == pevent::SwitchSource::per_task && !previous.idle() && !previous.exited) {
    record(previous, pevent::Switch{out});
  } else if (switches == pevent::SwitchSource::tracepoint) {
    const auto source = Recorder::Source::scheduler;
    const Code fields =
        sched_switch_data({previous.tid, previous.comm}, {next.tid, next.comm}, preempted);
    const pevent::Sample sample{
        .id = recorder_.stamp(ring(previous), last_author(previous), source),
        .period = 1,
        .raw = fields,
        .misc = misc::kernel};
    recorder_.write(ring(previous), sample.id, sample, source);
  }
}

void Cores::announce_switch_in(const Task& previous, const Task& next) {
  const pevent::SwitchSource switches = recorder_.session().switches();
  if (switches == pevent::SwitchSource::cpu_wide) {
    const Author other = last_author(previous);
    record(next, pevent::SwitchCpuWide{other.pid, other.tid});
  } else if (switches == pevent::SwitchSource::per_task && !next.idle()) {
    record(next, pevent::Switch{});
  }
}

bool Cores::is_traced(const Task& task) const {
  return options_.mode == Mode::cpu_wide || (!task.idle() && !task.exited);
}

void Cores::start_tracing(Task& task) {
  if (!is_traced(task)) return;
  Ring& target = ring(task);
  if (!std::exchange(target.itrace_started, true)) {
    record(task, pevent::ItraceStart{task.pid, task.tid}, Recorder::Source::trace);
  }
  if (options_.mode == Mode::per_cpu) {
    // Each task has an event of its own on each CPU, and a new event resets the PSB counter.
    task.traced_on.resize(cores_.size());
    target.wants_psb |= !task.traced_on[raw(task.cpu)];
    task.traced_on[raw(task.cpu)] = true;
  }
  // The return stack belongs to the CPU, and stays there.
  if (options_.mode == Mode::per_thread) target.tracer.forget_returns();
  target.tracer.start(std::exchange(target.wants_psb, false));
}

void Cores::stop_tracing(Task& task) {
  if (!is_traced(task) || !ring(task).tracer.started()) return;
  ring(task).tracer.stop(task.frame().ip.value_or(Address{}));
  recorder_.announce_trace(ring(task), task.author());
}

}  // namespace ptsb::synth
