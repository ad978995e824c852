// A QEMU plugin that gives the guest's processors Intel PT, and logs what they really traced.
// Its only argument is out=FOLDER, where the cases are.
#include <array>
#include <string_view>

#include "processor.hpp"

namespace ptsb::vm {
namespace {

// These and the instructions are never freed: QEMU's threads use them until the process is gone.
Machine& machine = *new Machine;
std::array<Processor*, 256> processors;

void on_execute(unsigned cpu, void* instruction) {
  if (processors[cpu] == nullptr) processors[cpu] = new Processor(machine, cpu);
  processors[cpu]->begin(*static_cast<const Instruction*>(instruction));
}

void watch(void* handle, const Instruction& instruction) {
  qemu_plugin_register_vcpu_insn_exec_cb(handle, on_execute, 0, new Instruction(instruction));
}

std::span<const std::uint8_t> bytes_of(const void* handle) {
  return {static_cast<const std::uint8_t*>(qemu_plugin_insn_data(handle)),
          qemu_plugin_insn_size(handle)};
}

// Booting is faster if only the special instructions are watched, and whatever may follow one.
void on_translate_while_booting(QemuPluginId, void* block) {
  bool may_follow_special = true;
  for (std::size_t index = 0; index < qemu_plugin_tb_n_insns(block); ++index) {
    void* handle = qemu_plugin_tb_get_insn(block, index);
    const auto instruction = classify_for_boot(qemu_plugin_insn_vaddr(handle), bytes_of(handle));
    const bool is_special = instruction.special != Special::none;
    if (is_special || may_follow_special) watch(handle, instruction);
    may_follow_special = is_special;
  }
}

void on_translate(QemuPluginId, void* block) {
  for (std::size_t index = 0; index < qemu_plugin_tb_n_insns(block); ++index) {
    void* handle = qemu_plugin_tb_get_insn(block, index);
    Instruction instruction = classify(qemu_plugin_insn_vaddr(handle), bytes_of(handle));
    instruction.starts_task_switch = instruction.ip == machine.switch_to;
    const auto handler = machine.vector_at.find(instruction.ip);
    if (handler != machine.vector_at.end()) instruction.starts_handler_of = handler->second;
    watch(handle, instruction);
  }
}

// The reset makes QEMU translate all code again.
void watch_everything(QemuPluginId plugin) {
  qemu_plugin_reset(
      plugin, [](QemuPluginId id) { qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate); });
}

}  // namespace
}  // namespace ptsb::vm

#pragma GCC visibility push(default)
extern "C" {

int qemu_plugin_version = 1;

int qemu_plugin_install(QemuPluginId plugin, const void*, int count, char** arguments) {
  using namespace ptsb::vm;
  constexpr std::string_view prefix = "out=";
  if (count != 1 || !std::string_view(arguments[0]).starts_with(prefix)) return 1;
  machine.truth.folder = arguments[0] + prefix.size();
  machine.on_booted = [plugin] { watch_everything(plugin); };
  qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translate_while_booting);
  return 0;
}
}
#pragma GCC visibility pop
