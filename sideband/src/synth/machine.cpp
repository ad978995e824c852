#include "synth/machine.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <filesystem>

#include "synth/elf_image.hpp"

namespace ptsb::synth {
namespace {

constexpr std::size_t max_comm_size = 15;
constexpr Pid init_pid{1};

void require_process(const Task& task) {
  if (task.idle()) throw Impossible("the idle task is no process");
}

std::uint64_t mapped_size(const Mapping& mapping, std::uint64_t code_size) {
  const std::uint64_t rest = code_size > mapping.offset ? code_size - mapping.offset : 1;
  const std::uint64_t size =
      mapping.size != 0 ? mapping.size : (rest + page_size - 1) / page_size * page_size;
  return end_of(mapping.address.value, size) - mapping.address.value;
}

}  // namespace

Machine::Machine(Options options, std::optional<std::string> folder)
    : options_(std::move(options)),
      clock_(options_.clock),
      recorder_(options_, clock_, std::move(folder)),
      cores_(options_, clock_, recorder_),
      random_(options_.seed) {}

std::shared_ptr<Task> Machine::task(Tid tid) const {
  const auto found = tasks_.find(tid);
  if (found == tasks_.end()) throw Impossible("there is no thread " + std::to_string(raw(tid)));
  return found->second;
}

std::shared_ptr<Task> Machine::launch(Pid pid, std::string_view comm, Cpu cpu) {
  recorder_.begin(Session::Enabled::on_exec);
  auto task = add_task(pid, Tid{raw(pid)}, "perf-exec", std::make_shared<Process>(), cpu);
  parents_[pid] = init_pid;
  recorder_.write_initial(pevent::Comm{pid, task->tid, task->comm});
  cores_.switch_in(*task, false);
  exec(*task, comm);
  return task;
}

std::shared_ptr<Task> Machine::find(Pid pid, std::string_view comm,
                                    const std::vector<Mapping>& mappings,
                                    const std::vector<Given<Tid>>& other_threads) {
  recorder_.begin(Session::Enabled::at_once);
  const auto process = std::make_shared<Process>();
  const auto announce = [&](Tid tid, Pid parent) {
    auto task = add_task(pid, tid, comm, process, Cpu{0});
    recorder_.write_initial(pevent::Fork{.pid = pid,
                                         .ppid = parent,
                                         .tid = tid,
                                         .ptid = Tid{raw(parent)},
                                         .misc = pevent::misc_bit::fork_exec});
    recorder_.write_initial(pevent::Comm{pid, tid, task->comm});
    return task;
  };
  auto leader = announce(Tid{raw(pid)}, init_pid);
  parents_[pid] = init_pid;
  for (const Mapping& mapping : mappings) {
    add_mapping(*leader, mapping, [this](const auto& record) { recorder_.write_initial(record); });
  }
  for (const Given<Tid> tid : other_threads) announce(tid.value, pid)->user() = leader->user();
  return leader;
}

std::shared_ptr<Task> Machine::fork(Task& parent, Pid child, bool shares_memory) {
  const Process& origin = *parent.process;
  auto process = std::make_shared<Process>(
      Process{.memory = shares_memory ? origin.memory : std::make_shared<Memory>(*origin.memory),
              .filters = origin.filters});
  auto task = clone(parent, child, Tid{raw(child)}, std::move(process));
  parents_[child] = parent.pid;
  task->signalled = parent.signalled;
  if (shares_memory) cores_.switch_out(parent, false);
  return task;
}

std::shared_ptr<Task> Machine::spawn(Task& parent, Tid child) {
  auto task = clone(parent, parent.pid, child, parent.process);
  task->user().calls.clear();
  return task;
}

void Machine::exec(Task& task, std::string_view comm) {
  require_process(task);
  cores_.enter_kernel(task);
  for (Task* other : std::vector(task.process->threads)) {
    if (other != &task) exit(*other);
  }
  cores_.enter_kernel(task);
  auto entry = tasks_.extract(task.tid);
  entry.key() = task.tid = Tid{raw(task.pid)};
  tasks_.insert(std::move(entry));
  task.process = std::make_shared<Process>(Process{.threads = {&task}});
  task.user() = {};
  task.signalled.clear();
  rename(task, comm, true);
}

void Machine::rename(Task& task, std::string_view comm, bool by_exec) {
  cores_.enter_kernel(task);
  task.comm = comm.substr(0, max_comm_size);
  cores_.record(task, pevent::Comm{task.pid, task.tid, task.comm,
                                   by_exec ? pevent::misc_bit::comm_exec : std::uint16_t{0}});
}

void Machine::exit(Task& task) {
  require_process(task);
  cores_.enter_kernel(task);
  cores_.detach(task);
  const Pid parent = parents_.at(task.pid);
  record_task(task, pevent::Exit{task.pid, parent, task.tid, Tid{raw(parent)}});
  task.exited = true;
  cores_.switch_out(task, false);
  std::erase(task.process->threads, &task);
  if (task.process->threads.empty()) parents_.erase(task.pid);
  task.process.reset();
  task.buffer.reset();
  const Tid tid = task.tid;
  tasks_.erase(tid);
}

void Machine::map(Task& task, const Mapping& mapping) {
  cores_.enter_kernel(task);
  add_mapping(task, mapping, [&](const auto& record) { cores_.record(task, record); });
}

void Machine::remap(Task& task, Address from, std::uint64_t size, Address to,
                    std::uint64_t new_size) {
  require_process(task);
  cores_.enter_kernel(task);
  task.process->memory->move(from, size, to, new_size);
  if (to != from || new_size < size) interrupt_other_threads(task);
}

void Machine::poke(Task& task, Address address, const Code& code) {
  if (!is_kernel_address(address)) throw Impossible(to_text(address) + " is not in the kernel");
  cores_.enter_kernel(task);
  Code old_code(code.size());
  const pevent::Bytes old = cores_.kernel_memory().read(address, old_code);
  cores_.record(task, pevent::TextPoke{address, old, code, pevent::misc_bit::kernel});
  cores_.kernel_memory().write(address, code);
}

void Machine::add_kernel_code(const Mapping& mapping, bool is_module) {
  const Address begin = mapping.address.value;
  if (!is_kernel_address(begin)) throw Impossible(to_text(begin) + " is not in the kernel");
  std::string module = std::filesystem::path(mapping.name).stem();
  std::erase_if(module, [](char letter) { return letter == '[' || letter == ']'; });
  cores_.kernel_memory().write(begin, mapping.code);
  recorder_.files().add_kernel_code(mapping, is_module ? module : std::string());
  recorder_.write_initial(pevent::Mmap{
      .pid = pevent::no_pid,
      .addr = begin,
      .len = mapped_size(mapping, mapping.code.size()),
      .pgoff = is_module ? 0 : raw(begin),
      .filename = is_module ? std::string_view(mapping.name) : "[kernel.kallsyms]_text",
      .misc = pevent::misc_bit::kernel});
}

void Machine::snapshot() {
  if (options_.snapshot_size == 0) throw Impossible("Options::snapshot_size is 0");
  cores_.with_tracers_stopped([this] { recorder_.take_snapshot(); });
}

Output Machine::finish() {
  over_ = true;
  cores_.stop_all();
  if (options_.snapshot_size != 0) recorder_.take_snapshot();
  return recorder_.finish(!tasks_.empty());
}

void Machine::fail(const Task* task, const char* verb, const char* cause) {
  over_ = true;
  const std::string who = task != nullptr ? "thread " + std::to_string(raw(task->tid)) + ' ' : "";
  throw StoryError("step " + std::to_string(steps_) + " (" + who + verb + "): " + cause);
}

std::shared_ptr<Task> Machine::add_task(Pid pid, Tid tid, std::string_view comm,
                                        std::shared_ptr<Process> process, Cpu cpu) {
  if (tid == Tid{0} || tid == pevent::no_tid) throw Impossible("no thread has the id 0 or -1");
  if (tasks_.contains(tid) || parents_.contains(Pid{raw(tid)})) {
    throw Impossible("the id " + std::to_string(raw(tid)) + " is in use");
  }
  // A task is born in the kernel.
  auto task = std::make_shared<Task>(Task{.pid = pid,
                                          .tid = tid,
                                          .comm = std::string(comm.substr(0, max_comm_size)),
                                          .process = std::move(process),
                                          .cpu = cpu,
                                          .frames = {{}, {}}});
  task->process->threads.push_back(task.get());
  if (options_.mode == Mode::per_thread) task->buffer = recorder_.add_buffer(pevent::no_cpu, tid);
  recorder_.offer_workload(tid);
  return tasks_[tid] = task;
}

std::shared_ptr<Task> Machine::clone(Task& parent, Pid pid, Tid tid,
                                     std::shared_ptr<Process> process) {
  require_process(parent);
  cores_.enter_kernel(parent);
  auto child = add_task(pid, tid, parent.comm, std::move(process), parent.cpu);
  child->frames = parent.frames;
  if (options_.mode == Mode::per_cpu) child->events = parent.events.inherited();
  record_task(parent, pevent::Fork{pid, parent.pid, tid, parent.tid});
  return child;
}

// FORK and EXIT repeat the trailer's time in their body.
template <class Record>
void Machine::record_task(const Task& task, Record record) {
  const auto source = Recorder::Source::tracking;
  Buffer& buffer = cores_.buffer(task);
  const pevent::SampleId id = recorder_.stamp(buffer, task.ids(), source);
  record.time = id.time;
  recorder_.write(buffer, id, record, source);
}

template <class Write>
void Machine::add_mapping(Task& task, const Mapping& mapping, const Write& write) {
  namespace misc = pevent::misc_bit;
  const File file = recorder_.files().add(mapping);
  const Address begin = mapping.address.value;
  const std::uint64_t size = mapped_size(mapping, file.code_size);
  const std::uint64_t offset = file.code_offset + mapping.offset;
  const auto content = mapping.executable ? file.content : nullptr;
  if (task.process->memory->map(begin, {begin + size, content, offset, mapping.bits})) {
    interrupt_other_threads(task);
  }
  if (mapping.executable && !task.user().ip) task.user().ip = begin;

  for (std::size_t index = 0; index < options_.filters.size(); ++index) {
    const Filter& filter = options_.filters[index];
    const std::uint64_t first = std::max(filter.start, offset);
    const std::uint64_t end = std::min(filter.start + filter.size, offset + size);
    if (mapping.executable && filter.file == mapping.name && first < end) {
      task.process->filters[index] = {begin + (first - offset), begin + (end - offset)};
    }
  }

  pevent::Mmap2 record{
      .pid = task.pid,
      .tid = task.tid,
      .addr = begin,
      .len = size,
      .pgoff = offset,
      .maj = mapping.inode.major,
      .min = mapping.inode.minor,
      .ino = mapping.inode.number,
      .ino_generation = mapping.inode.generation,
      .prot = mapping.executable ? PROT_READ | PROT_EXEC : std::uint32_t{PROT_READ},
      .flags = MAP_PRIVATE,
      .filename = mapping.name,
      .misc = misc::user};
  if (!mapping.executable) record.misc |= misc::mmap_data;
  // A vdso is always mapped from its first byte, and perf counts on that.
  if (mapping.name == vdso_name && raw(begin) >= file.code_offset) {
    record.addr = Address{raw(begin) - file.code_offset};
    record.len += file.code_offset;
    record.pgoff -= file.code_offset;
  }
  // The kernel reads build ids from files only.
  if (options_.build_ids_in_mappings && !file.build_id.empty() && mapping.name.starts_with('/')) {
    record.build_id = file.build_id;
    record.misc |= misc::mmap_build_id;
  }
  write(record);
}

// Replacing pages makes the kernel flush the TLB of every CPU that uses them.
void Machine::interrupt_other_threads(const Task& task) {
  for (Task* other : task.process->threads) {
    if (!other->in_kernel()) cores_.interrupt(*other, {});
  }
}

}  // namespace ptsb::synth
