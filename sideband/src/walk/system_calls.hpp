// Reads from the code which system call a block makes, since a trace has no registers.
#pragma once

#include "sideband/items.hpp"

namespace ptsb::flow {

// Those of x86-64 that bear on decoding.
enum class SystemCall : std::uint32_t {
  mremap = 25,
  clone = 56,
  fork = 57,
  vfork = 58,
  exit = 60,
  kill = 62,
  tkill = 200,
  exit_group = 231,
  tgkill = 234,
  clone3 = 435,
};

enum class Register : std::uint8_t { eax = 0, ecx = 1, edi = 7, r8d = 8, r10d = 10 };

// What a block of 64-bit code leaves in the register, if it moves a constant there.
std::optional<std::uint32_t> constant_in(Register target, const Block& block);
// Known only for 64-bit code that moves the number to RAX within the block.
std::optional<SystemCall> system_call_of(const Block& block);

}  // namespace ptsb::flow
