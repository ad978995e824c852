// What the plugin uses of QEMU 7.2: its plugin interface, and a few functions that Debian's build
// exports for its own modules. Debian packages a header for neither.
#pragma once

#include <cstddef>
#include <cstdint>

extern "C" {

struct GByteArray {
  std::uint8_t* data;
  unsigned size;
};
GByteArray* g_byte_array_new();

using QemuPluginId = std::uint64_t;

void qemu_plugin_register_vcpu_tb_trans_cb(QemuPluginId, void (*)(QemuPluginId, void* block));
void qemu_plugin_register_vcpu_insn_exec_cb(void* instruction, void (*)(unsigned cpu, void* data),
                                            int flags, void* data);
void qemu_plugin_reset(QemuPluginId, void (*done)(QemuPluginId));
std::size_t qemu_plugin_tb_n_insns(const void* block);
void* qemu_plugin_tb_get_insn(const void* block, std::size_t index);
const void* qemu_plugin_insn_data(const void* instruction);
std::size_t qemu_plugin_insn_size(const void* instruction);
std::uint64_t qemu_plugin_insn_vaddr(const void* instruction);

void* qemu_get_cpu(int index);
int x86_cpu_gdb_read_register(void* cpu, GByteArray* into, int number);
int x86_cpu_gdb_write_register(void* cpu, std::uint8_t* value, int number);
int cpu_memory_rw_debug(void* cpu, std::uint64_t address, void* bytes, std::size_t size,
                        bool write);
void cpu_physical_memory_rw(std::uint64_t address, void* bytes, std::uint64_t size, bool write);
void async_run_on_cpu(void* cpu, void (*)(void* cpu, std::uint64_t data), std::uint64_t data);
void cpu_interrupt(void* cpu, int mask);
std::int64_t cpu_get_ticks();
}
