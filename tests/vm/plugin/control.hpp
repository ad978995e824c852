// The fields of IA32_RTIT_CTL (Intel SDM vol. 3, "Intel Processor Trace").
#pragma once

#include <cstdint>

namespace ptsb::vm {

// The emulator is about a hundred times slower than its clock says, so the crystal is slow and the
// MTC periods are long. There are then about as many instructions to an MTC as on hardware.
constexpr std::uint64_t tsc_per_crystal_tick = 400;
constexpr std::uint64_t bus_ratio = 26;

struct Control {
  std::uint64_t bits = 0;

  [[nodiscard]] bool enabled() const { return flag(0); }
  [[nodiscard]] bool sends_cyc() const { return flag(1); }
  [[nodiscard]] bool traces_kernel() const { return flag(2); }
  [[nodiscard]] bool traces_user() const { return flag(3); }
  [[nodiscard]] bool uses_table() const { return flag(8); }
  [[nodiscard]] bool sends_mtc() const { return flag(9); }
  [[nodiscard]] bool sends_tsc() const { return flag(10); }
  [[nodiscard]] bool compresses_returns() const { return !flag(11); }
  [[nodiscard]] bool sends_branches() const { return flag(13); }
  [[nodiscard]] std::uint64_t tsc_per_mtc() const { return tsc_per_crystal_tick << nibble(14); }
  [[nodiscard]] std::uint64_t cycle_threshold() const { return (1U << nibble(19)) / 2; }
  [[nodiscard]] std::uint64_t bytes_per_psb() const { return 2048U << nibble(24); }
  [[nodiscard]] bool filters_by(std::size_t range) const { return nibble(32 + 4 * range) == 1; }

 private:
  [[nodiscard]] bool flag(std::size_t position) const { return (bits >> position & 1) != 0; }
  [[nodiscard]] std::uint64_t nibble(std::size_t position) const { return bits >> position & 15; }
};

}  // namespace ptsb::vm
