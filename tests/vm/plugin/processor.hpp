// Follows one processor from instruction to instruction. QEMU tells only that one begins, so what
// it did is worked out when the next begins.
#pragma once

#include "cpuid.hpp"
#include "msrs.hpp"

namespace ptsb::vm {

class Processor {
 public:
  Processor(Machine& machine, unsigned index)
      : machine_(machine), cpu_(index), log_(machine, cpu_, index) {}

  // The instruction must stay where it is in memory.
  void begin(const Instruction& next);

 private:
  void leave_for(const Instruction& next);
  void enter_handler(std::uint64_t handler, std::uint8_t vector, std::uint64_t frame);
  void complete(std::uint64_t next, std::optional<std::uint64_t> code_segment);
  void complete_special(std::uint64_t next);
  void read_msr();
  void write_msr(std::uint64_t next);
  void log_current();
  [[nodiscard]] std::uint64_t tsc() const;

  Machine& machine_;
  const Vcpu cpu_;
  ThreadLog log_;
  Tracer tracer_;
  Msrs msrs_{tracer_};
  const Instruction* current_ = nullptr;  // begun, but not yet known to have completed
  CpuidQuestion question_;
};

}  // namespace ptsb::vm
