// The model-specific registers that QEMU lacks: Intel PT's, and those of the counters, whose driver
// takes the trace's interrupt.
#pragma once

#include <map>
#include <optional>

#include "tracer.hpp"

namespace ptsb::vm {

// IA32_RTIT_CTL. A write to it needs the processor's state, so it does not go through Msrs.
constexpr std::uint32_t trace_control_msr = 0x570;

class Msrs {
 public:
  explicit Msrs(Tracer& tracer) : tracer_(tracer) {}

  // Nothing, if QEMU's answer stands.
  std::optional<std::uint64_t> read(std::uint32_t number);
  void write(std::uint32_t number, std::uint64_t value);
  void note_trace_interrupt();

 private:
  [[nodiscard]] bool is_range_bound(std::uint32_t number) const;

  Tracer& tracer_;
  std::map<std::uint32_t, std::uint64_t> counters_;
};

}  // namespace ptsb::vm
