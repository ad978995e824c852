// The steps of a story that belong to no one thread.
#include <charconv>

#include "synth/machine.hpp"

namespace ptsb::synth {
namespace {

std::shared_ptr<Machine> new_machine(const Options& options, std::optional<std::string> folder) {
  try {
    return std::make_shared<Machine>(options, std::move(folder));
  } catch (const Impossible& error) {
    throw StoryError(std::string("options: ") + error.what());
  }
}

}  // namespace

Code hex(std::string_view digits) {
  Code code;
  for (std::size_t at = 0; (at = digits.find_first_not_of(" \t\n", at)) != digits.npos; at += 2) {
    const std::string_view pair = digits.substr(at, 2);
    const char* end = pair.data() + pair.size();
    if (pair.size() != 2 || std::from_chars(pair.data(), end, code.emplace_back(), 16).ptr != end) {
      throw StoryError("hex: \"" + pevent::support::escape(pair) + "\" is not two hex digits");
    }
  }
  return code;
}

Code file_bytes(const std::string& path) {
  const auto file = pevent::support::MappedFile::open(path).value();
  Code code(file.bytes().size());
  file.copy(file.bytes(), code.data());
  return code;
}

Story::Story(const Options& options) : machine_(new_machine(options, {})) {}

Story::Story(const Options& options, const std::string& folder)
    : machine_(new_machine(options, folder)) {}

Story& Story::at(Given<Time> time) {
  machine_->step(nullptr, "at", [&] { machine_->clock().set(time.value); });
  return *this;
}

Story& Story::waits(std::uint64_t nanoseconds) {
  machine_->step(nullptr, "waits", [&] { machine_->clock().pass(nanoseconds); });
  return *this;
}

Time Story::now() const { return machine_->clock().now(); }

Thread Story::launches(Given<Pid> pid, std::string_view comm, Given<Cpu> cpu) {
  std::shared_ptr<Task> task;
  machine_->step(nullptr, "launches", [&] { task = machine_->launch(pid.value, comm, cpu.value); });
  return {machine_, task};
}

Thread Story::finds(Given<Pid> pid, std::string_view comm, const std::vector<Mapping>& mappings,
                    const std::vector<Given<Tid>>& other_threads) {
  std::shared_ptr<Task> task;
  machine_->step(nullptr, "finds",
                 [&] { task = machine_->find(pid.value, comm, mappings, other_threads); });
  return {machine_, task};
}

Thread Story::thread(Given<Tid> tid) const {
  std::shared_ptr<Task> task;
  machine_->step(nullptr, "thread", [&] { task = machine_->task(tid.value); });
  return {machine_, task};
}

Thread Story::idle(Given<Cpu> cpu) const {
  std::shared_ptr<Task> task;
  machine_->step(nullptr, "idle", [&] { task = machine_->cores().idle_task(cpu.value); });
  return {machine_, task};
}

Story& Story::kernel(const Mapping& mapping, std::optional<Given<Address>> entry) {
  machine_->step(nullptr, "kernel", [&] {
    machine_->add_kernel_code(mapping, false);
    machine_->cores().set_kernel_entry(entry.value_or(mapping.address).value);
    for (const Symbol& symbol : mapping.symbols) {
      if (symbol.name != "__switch_to") continue;
      machine_->cores().set_switch_function(mapping.address.value + symbol.offset);
    }
  });
  return *this;
}

Story& Story::module(const Mapping& mapping) {
  machine_->step(nullptr, "module", [&] { machine_->add_kernel_code(mapping, true); });
  return *this;
}

Story& Story::finds_bpf(const BpfProgram& program) {
  machine_->step(nullptr, "finds_bpf", [&] { machine_->find_bpf(program); });
  return *this;
}

Story& Story::copies_kcore() {
  machine_->step(nullptr, "copies_kcore", [&] { machine_->copy_kcore(); });
  return *this;
}

Story& Story::saves(const std::string& path, Code content) {
  machine_->step(nullptr, "saves",
                 [&] { machine_->recorder().files().add_unmapped(path, std::move(content)); });
  return *this;
}

Story& Story::reads_buffers() {
  machine_->step(nullptr, "reads_buffers", [&] { machine_->recorder().read_buffers(); });
  return *this;
}

Story& Story::snapshot() {
  machine_->step(nullptr, "snapshot", [&] { machine_->snapshot(); });
  return *this;
}

Output Story::finish() {
  Output output;
  machine_->step(nullptr, "finish", [&] { output = machine_->finish(); });
  return output;
}

}  // namespace ptsb::synth
