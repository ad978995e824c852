// The registers and the memory of one of QEMU's processors.
#pragma once

#include <cstring>
#include <optional>

#include "qemu.hpp"

namespace ptsb::vm {

// Numbered as in QEMU's gdb stub.
enum class Register { rax, rbx, rcx, rdx, rsi, rdi, rbp, rsp, cs = 18, cr3 = 29 };

// Registers are current only at the start of a block, and around cpuid, rdmsr and wrmsr.
class Vcpu {
 public:
  explicit Vcpu(unsigned index) : cpu_(qemu_get_cpu(static_cast<int>(index))) {}

  [[nodiscard]] std::uint64_t get(Register name) const {
    std::uint64_t value = 0;
    buffer_->size = 0;
    x86_cpu_gdb_read_register(cpu_, buffer_, static_cast<int>(name));
    std::memcpy(&value, buffer_->data, buffer_->size);
    return value;
  }

  [[nodiscard]] std::uint32_t get_low(Register name) const {
    return static_cast<std::uint32_t>(get(name));
  }

  void set(Register name, std::uint64_t value) const {
    x86_cpu_gdb_write_register(cpu_, reinterpret_cast<std::uint8_t*>(&value),
                               static_cast<int>(name));
  }

  // Nothing, if the current page tables do not map the address.
  template <class T>
  [[nodiscard]] std::optional<T> load(std::uint64_t address) const {
    T value{};
    if (cpu_memory_rw_debug(cpu_, address, &value, sizeof value, false) != 0) return std::nullopt;
    return value;
  }

  [[nodiscard]] std::uint64_t word_at(std::uint64_t address) const {
    return load<std::uint64_t>(address).value_or(0);
  }

  void raise_nmi() const {
    constexpr int nmi_request = 0x200;
    async_run_on_cpu(
        cpu_, [](void* cpu, std::uint64_t) { cpu_interrupt(cpu, nmi_request); }, 0);
  }

 private:
  void* cpu_;
  GByteArray* buffer_ = g_byte_array_new();
};

}  // namespace ptsb::vm
