#include "cpuid.hpp"

#include <x86intrin.h>

#include <array>

#include "../guest/messages.h"
#include "control.hpp"

namespace ptsb::vm {
namespace {

namespace leaf {
constexpr std::uint32_t features = 7, counters = 0xa, intel_pt = 0x14, crystal = 0x15;
}

void answer(const Vcpu& cpu, std::uint64_t eax, std::uint64_t ebx, std::uint64_t ecx) {
  cpu.set(Register::rax, eax);
  cpu.set(Register::rbx, ebx);
  cpu.set(Register::rcx, ecx);
  cpu.set(Register::rdx, 0);
}

// Where vectors share a handler, the lowest one counts.
void read_interrupt_table(const Vcpu& cpu, Machine& machine) {
  constexpr std::uint64_t linux_idt = 0xfffffe0000000000, gate_size = 16;
  for (std::uint64_t vector = 0; vector < 256; ++vector) {
    const std::uint64_t low = cpu.word_at(linux_idt + gate_size * vector);
    const std::uint64_t high = cpu.word_at(linux_idt + gate_size * vector + 8);
    const std::uint64_t handler = high << 32 | (low >> 32 & 0xffff0000) | (low & 0xffff);
    machine.vector_at.emplace(handler, static_cast<std::uint8_t>(vector));
  }
}

}  // namespace

void answer_cpuid(const CpuidQuestion& question, const Vcpu& cpu) {
  const bool first_subleaf = static_cast<std::uint32_t>(question.rcx) == 0;
  if (question.leaf == leaf::features && first_subleaf) {
    constexpr std::uint64_t has_intel_pt = 1 << 25;
    cpu.set(Register::rbx, cpu.get(Register::rbx) | has_intel_pt);
  } else if (question.leaf == leaf::counters) {
    // Four counters with no events. Their driver is needed to take the trace's interrupt.
    answer(cpu, 0x07300402, 0x7f, 0);
  } else if (question.leaf == leaf::intel_pt && first_subleaf) {
    // CR3 and address filters, CYC and MTC. Tables with many entries, and a single range.
    answer(cpu, 1, 0xf, 7);
  } else if (question.leaf == leaf::intel_pt) {
    // Two address ranges, MTC periods 9 and 12, six PSB periods and 14 cycle thresholds.
    answer(cpu, 0x12000002, 0x003f3fff, 0);
  } else if (question.leaf == leaf::crystal) {
    answer(cpu, 2, 2 * tsc_per_crystal_tick, 0);
  }
}

void take_message(const CpuidQuestion& question, const Vcpu& cpu, Machine& machine,
                  ThreadLog& log) {
  if (question.leaf == message_case) {
    using Name = std::array<char, case_name_size>;
    Name name = cpu.load<Name>(question.rdx).value_or(Name{});
    name.back() = '\0';
    machine.truth.begin_case(name.data());
  } else if (question.leaf == message_kernel) {
    machine.switch_to = question.rdx;
    machine.tsc_offset = static_cast<std::uint64_t>(cpu_get_ticks()) - __rdtsc();
    read_interrupt_table(cpu, machine);
    log.search_for(question.rcx);
    machine.on_booted();
  }
}

}  // namespace ptsb::vm
