// Turns the timing packets (TSC, TMA, MTC, CBR and CYC) into perf time, so that trace can be
// compared with sideband records.
#pragma once

#include <optional>

#include "packets/trace_config.hpp"
#include "sideband/packet.hpp"

namespace ptsb::flow {

class Clock {
 public:
  // `reference` is a TSC value close by. It gives the top byte, which TSC packets lack. If it is 0,
  // the config gives one.
  Clock(const TraceConfig& config, Tsc reference)
      : config_(config), reference_(raw(reference != Tsc{} ? reference : config.some_tsc)) {}

  // Each returns the new time, or nothing if the packet gives none. MTC packets go on counting
  // through an overflow and in a guest, but a guest's TSC is its own.
  std::optional<Time> on_packet(const RawPacket& packet, bool in_guest = false);
  std::optional<Time> on_mtc(std::uint8_t payload);
  [[nodiscard]] std::optional<Time> to_time(std::uint64_t tsc) const;

 private:
  std::optional<Time> on_tsc(std::uint64_t low_56_bits);
  std::optional<Time> on_cyc(std::uint64_t cycles);
  void on_tma(std::uint16_t crystal, std::uint16_t fast_counter);
  void on_cbr(std::uint8_t ratio);
  std::optional<Time> set_tsc(std::uint64_t tsc);

  const TraceConfig& config_;
  std::uint64_t reference_;
  std::uint64_t tsc_ = 0;  // by the last TSC or MTC packet; 0 before the first

  std::optional<std::uint32_t> mtc_;  // the last MTC payload, or the one that TMA implies
  std::uint32_t mtc_mask_ = 0;        // the bits of it that are known
  std::uint64_t crystal_origin_ = 0;  // the TSC at the crystal tick that TMA names
  std::int64_t crystal_ticks_ = 0;    // crystal ticks since `crystal_origin_`

  std::uint8_t ratio_ = 0;                       // core:bus ratio, from CBR
  std::uint64_t cycle_origin_ = 0, cycles_ = 0;  // a TSC value, and the core cycles since
};

}  // namespace ptsb::flow
