// What the plugin needs to know of an instruction. It is worked out once, when QEMU translates it.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace ptsb::vm {

enum class Branch : std::uint8_t {
  none,
  conditional,
  jump,
  call,
  indirect_jump,
  indirect_call,
  near_return,
  far
};

enum class Special : std::uint8_t { none, cpuid, rdmsr, wrmsr, write_cr3, software_interrupt };

struct Instruction {
  std::uint64_t ip = 0;
  std::uint8_t size = 0;
  Branch branch = Branch::none;
  Special special = Special::none;
  bool starts_task_switch = false;
  std::optional<std::uint8_t> starts_handler_of;  // an interrupt vector
};

// Finds only cpuid, rdmsr and wrmsr, which is all that booting needs.
Instruction classify_for_boot(std::uint64_t ip, std::span<const std::uint8_t> bytes);
Instruction classify(std::uint64_t ip, std::span<const std::uint8_t> bytes);

}  // namespace ptsb::vm
