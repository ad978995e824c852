// BPF programs in the simulated kernel, and the records that it writes of them.
#include "pevent/other_records.hpp"
#include "synth/machine.hpp"

namespace ptsb::synth {
namespace {

constexpr std::uint16_t bpf_symbol_type = 1, symbol_unregistered = 1;
constexpr std::uint16_t bpf_load_event = 1, bpf_unload_event = 2;

void write_bpf_records(const LoadedBpf& loaded, std::uint16_t event, const auto& write) {
  for (const BpfFunction& function : loaded.program.functions) {
    write(
        pevent::Ksymbol{.addr = function.address.value,
                        .len = static_cast<std::uint32_t>(function.code.size()),
                        .ksym_type = bpf_symbol_type,
                        .flags = event == bpf_unload_event ? symbol_unregistered : std::uint16_t{0},
                        .name = function.name});
  }
  write(pevent::BpfEvent{.event_type = event, .id = loaded.id});
}

}  // namespace

void Machine::find_bpf(const BpfProgram& program) {
  const LoadedBpf& loaded = add_bpf(program);
  recorder_.files().add_to_kcore(loaded.program);
  write_bpf_records(loaded, bpf_load_event,
                    [this](const auto& record) { recorder_.write_initial(record); });
}

void Machine::load_bpf(Task& task, const BpfProgram& program) {
  cores_.enter_kernel(task);
  write_bpf_records(add_bpf(program), bpf_load_event,
                    [&](const auto& record) { cores_.record(task, record); });
}

void Machine::unload_bpf(Task& task, Address address) {
  const auto entry = bpf_programs_.extract(address);
  if (!entry) throw Impossible("no BPF program starts at " + to_text(address));
  cores_.enter_kernel(task);
  write_bpf_records(entry.mapped(), bpf_unload_event,
                    [&](const auto& record) { cores_.record(task, record); });
  for (const BpfFunction& function : entry.mapped().program.functions) {
    const Address begin = function.address.value;
    cores_.kernel_memory().map(begin, {begin + function.code.size(), nullptr});
  }
}

void Machine::copy_kcore() {
  recorder_.files().clear_bpf_in_kcore();
  for (const auto& entry : bpf_programs_) recorder_.files().add_to_kcore(entry.second.program);
}

const LoadedBpf& Machine::add_bpf(const BpfProgram& program) {
  if (program.functions.empty()) throw Impossible("a BPF program has at least one function");
  for (const BpfFunction& function : program.functions) {
    const Address begin = function.address.value;
    if (!is_kernel_address(begin)) throw Impossible(to_text(begin) + " is not in the kernel");
    if (function.code.empty())
      throw Impossible("the function at " + to_text(begin) + " has no code");
    const Address end = end_of(begin, function.code.size());
    for (const auto& entry : bpf_programs_) {
      for (const BpfFunction& other : entry.second.program.functions) {
        if (other.address.value < end && begin < other.address.value + other.code.size())
          throw Impossible("a BPF program is still loaded at " + to_text(other.address.value));
      }
    }
    cores_.kernel_memory().write(begin, function.code);
  }
  const LoadedBpf loaded{++bpf_loads_, program};
  if (program.saved) recorder_.files().add_bpf_info(loaded);
  return bpf_programs_[program.functions.front().address.value] = loaded;
}

}  // namespace ptsb::synth
