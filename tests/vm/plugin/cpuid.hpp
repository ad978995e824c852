// Mends QEMU's answers to cpuid, so that the guest finds Intel PT. It also takes the guest's
// messages.
#pragma once

#include "machine.hpp"
#include "thread_log.hpp"
#include "vcpu.hpp"

namespace ptsb::vm {

// The registers before the instruction, which overwrites them.
struct CpuidQuestion {
  std::uint32_t leaf = 0;
  std::uint64_t rcx = 0;
  std::uint64_t rdx = 0;
};

void answer_cpuid(const CpuidQuestion& question, const Vcpu& cpu);
void take_message(const CpuidQuestion& question, const Vcpu& cpu, Machine& machine, ThreadLog& log);

}  // namespace ptsb::vm
