// The steps that a story tells of one thread.
#include <algorithm>

#include "synth/route.hpp"

namespace ptsb::synth {

Thread::Thread(std::shared_ptr<Machine> machine, std::shared_ptr<Task> task)
    : machine_(std::move(machine)), task_(std::move(task)) {}

template <class Action>
Thread& Thread::step(const char* verb, const Action& action) {
  machine_->step(task_.get(), verb, [&] { action(*machine_, *task_); });
  return *this;
}

Pid Thread::pid() const { return task_->pid; }
Tid Thread::tid() const { return task_->tid; }
bool Thread::in_kernel() const { return task_->in_kernel(); }

std::optional<Address> Thread::ip() const {
  return machine_->options().kernel ? task_->frame().ip : task_->user().ip;
}

bool Thread::has_code(Given<Address> address, pevent::Bytes code) const {
  if (task_->exited) return false;
  Code buffer(code.size());
  const Memory& memory = machine_->cores().memory_at(*task_, address.value);
  return std::ranges::equal(memory.read(address.value, buffer), code);
}

Thread& Thread::at(Given<Time> time) {
  return step("at", [&](Machine& machine, Task&) { machine.clock().set(time.value); });
}

Thread& Thread::on(Given<Cpu> cpu) {
  return step("on", [&](Machine& machine, Task& task) { machine.cores().move(task, cpu.value); });
}

Thread& Thread::sleeps() {
  return step("sleeps",
              [](Machine& machine, Task& task) { machine.cores().switch_out(task, false); });
}

Thread& Thread::hands_cpu_to(const Thread& next) {
  return step("hands_cpu_to", [&](Machine& machine, Task& task) {
    if (next.machine_ != machine_) throw Impossible("the other thread is of another story");
    machine.cores().hand_over(task, *next.task_);
  });
}

Thread Thread::forks(Given<Pid> child) {
  std::shared_ptr<Task> born;
  step("forks",
       [&](Machine& machine, Task& task) { born = machine.fork(task, child.value, false); });
  return {machine_, born};
}

Thread Thread::vforks(Given<Pid> child) {
  std::shared_ptr<Task> born;
  step("vforks",
       [&](Machine& machine, Task& task) { born = machine.fork(task, child.value, true); });
  return {machine_, born};
}

Thread Thread::spawns(Given<Tid> thread) {
  std::shared_ptr<Task> born;
  step("spawns", [&](Machine& machine, Task& task) { born = machine.spawn(task, thread.value); });
  return {machine_, born};
}

Thread& Thread::execs(std::string_view comm) {
  return step("execs", [&](Machine& machine, Task& task) { machine.exec(task, comm); });
}

Thread& Thread::renames(std::string_view comm) {
  return step("renames", [&](Machine& machine, Task& task) { machine.rename(task, comm, false); });
}

Thread& Thread::exits() {
  return step("exits", [](Machine& machine, Task& task) { machine.exit(task); });
}

Thread& Thread::maps(const Mapping& mapping) {
  return step("maps", [&](Machine& machine, Task& task) { machine.map(task, mapping); });
}

Thread& Thread::maps(Given<Address> address, std::string name, Code code) {
  return maps({.address = address, .name = std::move(name), .code = std::move(code)});
}

Thread& Thread::writes_code(Given<Address> address, const Code& code) {
  return step("writes_code", [&](Machine& machine, Task& task) {
    machine.cores().memory_at(task, address.value).write(address.value, code);
  });
}

Thread& Thread::pokes(Given<Address> address, const Code& code) {
  return step("pokes",
              [&](Machine& machine, Task& task) { machine.poke(task, address.value, code); });
}

Thread& Thread::remaps(Given<Address> from, std::uint64_t size, Given<Address> to,
                       std::uint64_t new_size) {
  return step("remaps", [&](Machine& machine, Task& task) {
    machine.remap(task, from.value, size, to.value, new_size != 0 ? new_size : size);
  });
}

Thread& Thread::loads_bpf(const BpfProgram& program) {
  return step("loads_bpf", [&](Machine& machine, Task& task) { machine.load_bpf(task, program); });
}

Thread& Thread::loads_bpf(Given<Address> address, std::string name, Code code) {
  return loads_bpf({.functions = {{address, std::move(name), std::move(code)}}});
}

Thread& Thread::unloads_bpf(Given<Address> address) {
  return step("unloads_bpf",
              [&](Machine& machine, Task& task) { machine.unload_bpf(task, address.value); });
}

Thread& Thread::inserts_with(const Append& append) {
  return step("inserts", [&](Machine& machine, Task& task) {
    const auto source = Recorder::Source::tracking;
    Recorder& recorder = machine.recorder();
    machine.cores().enter_kernel(task);
    Buffer& buffer = machine.cores().buffer(task);
    const pevent::SampleId id = recorder.stamp(buffer, task.ids(), source);
    recorder.write_with(buffer,
                        [&](Code& out) { append(out, id, recorder.session().layout(source)); });
  });
}

Thread& Thread::starts_at(Given<Address> address) {
  return step("starts_at", [&](Machine& machine, Task& task) {
    if (!task.in_kernel()) machine.cores().enter_kernel(task);
    task.user().ip = address.value;
  });
}

Thread& Thread::runs(std::string_view outcomes, const Addresses& targets) {
  return step("runs",
              [&](Machine& machine, Task& task) { Route(machine, task, outcomes, targets).run(); });
}

Thread& Thread::runs_to(Given<Address> end, std::string_view outcomes, const Addresses& targets) {
  return step("runs_to", [&](Machine& machine, Task& task) {
    Route(machine, task, outcomes, targets).run_to(end.value);
  });
}

Thread& Thread::steps(std::uint64_t count, std::string_view outcomes, const Addresses& targets) {
  return step("steps", [&](Machine& machine, Task& task) {
    Route(machine, task, outcomes, targets).step(count);
  });
}

Thread& Thread::wanders(std::uint64_t count, const Addresses& targets) {
  return step("wanders", [&](Machine& machine, Task& task) {
    Route(machine, task, "", targets).wander(count);
  });
}

Thread& Thread::executes(const Addresses& addresses) {
  return step("executes", [&](Machine& machine, Task& task) {
    if (addresses.empty()) return;
    Cores& cores = machine.cores();
    const Address first = addresses.front().value;
    if (task.in_kernel() && !is_kernel_address(first)) task.user().ip = first;
    if (const Address ip = cores.resume(task); ip != first) {
      throw Impossible("it is at " + to_text(ip) + ", not at " + to_text(first));
    }
    for (const Given<Address> next : std::span(addresses).subspan(1)) {
      cores.execute(task, cores.fetch(task), next.value);
    }
    Route(machine, task, "", {}).step(1);
  });
}

Thread& Thread::steps_to(Given<Address> next) {
  return step("steps_to", [&](Machine& machine, Task& task) {
    machine.cores().execute(task, machine.cores().fetch(task), next.value);
  });
}

Thread& Thread::ptwrites(std::uint64_t value) {
  return step("ptwrites", [&](Machine& machine, Task& task) {
    const Instruction instruction = machine.cores().fetch(task);
    if (instruction.kind != Instruction::Kind::ptwrite) {
      throw Impossible("the instruction at " + to_text(instruction.address) + " is no PTWRITE");
    }
    machine.cores().execute(task, instruction, instruction.next, value);
  });
}

Thread& Thread::interrupted(std::optional<Given<Address>> handler) {
  return step("interrupted", [&](Machine& machine, Task& task) {
    machine.cores().interrupt(task, handler ? std::optional(handler->value) : std::nullopt);
  });
}

Thread& Thread::takes_signal(Given<Address> handler, std::optional<Given<Address>> returns_to) {
  return step("takes_signal", [&](Machine& machine, Task& task) {
    machine.cores().enter_kernel(task);
    task.signalled.push_back(std::exchange(task.user(), {handler.value}));
    if (returns_to) task.user().calls.push_back(returns_to->value);
  });
}

Thread& Thread::returns_from_signal() {
  return step("returns_from_signal", [](Machine& machine, Task& task) {
    if (task.signalled.empty()) throw Impossible("it is in no signal handler");
    machine.cores().enter_kernel(task);
    task.user() = std::move(task.signalled.back());
    task.signalled.pop_back();
  });
}

Thread& Thread::aborts() {
  return step("aborts",
              [](Machine& machine, Task& task) { machine.cores().abort_transaction(task); });
}

Thread& Thread::naps(std::uint8_t c_state, std::uint64_t nanoseconds) {
  return step("naps", [&](Machine& machine, Task& task) {
    Tracer& tracer = machine.cores().tracer_at_work(task);
    tracer.fall_asleep(machine.cores().resume(task), c_state);
    machine.clock().pass(nanoseconds);
    tracer.wake(c_state);
  });
}

Thread& Thread::changes_frequency(std::uint8_t core_ratio) {
  return step("changes_frequency", [&](Machine& machine, Task& task) {
    if (core_ratio == 0) throw Impossible("the ratio is 0");
    machine.cores().switch_in(task);
    machine.cores().buffer(task).tracer.change_frequency(core_ratio);
  });
}

Thread& Thread::sampled() {
  return step("sampled", [](Machine& machine, Task& task) {
    if (machine.options().sample_size == 0) throw Impossible("Options::sample_size is 0");
    machine.cores().sample(task);
  });
}

Thread& Thread::loses(Loss loss) {
  return step("loses", [&](Machine& machine, Task& task) { machine.cores().lose(task, loss); });
}

Thread& Thread::recovers() {
  return step("recovers", [](Machine& machine, Task& task) { machine.cores().recover(task); });
}

Thread& Thread::emits(const Code& trace_bytes) {
  return step("emits", [&](Machine& machine, Task& task) {
    machine.cores().switch_in(task);
    machine.cores().buffer(task).tracer.packets().write_bytes(trace_bytes);
  });
}

}  // namespace ptsb::synth
