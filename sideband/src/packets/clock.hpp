// Follows the timing packets.
#pragma once

#include <optional>

#include "packets/trace_config.hpp"

namespace ptsb::flow {

class Clock {
 public:
  Clock(const TraceConfig& config, Tsc reference) : config_(config), reference_(raw(reference)) {}

  // Each gives the new time, unless it cannot be told.
  std::optional<Time> on_tsc(std::uint64_t low_56_bits);
  std::optional<Time> on_mtc(std::uint8_t payload);
  std::optional<Time> on_cyc(std::uint64_t cycles);

  void on_tma(std::uint16_t crystal, std::uint16_t fast_counter);
  void on_cbr(std::uint8_t ratio);
  // After a loss, MTC counts from an unknown point until the next TMA.
  void lose_crystal() { mtc_.reset(); }

 private:
  std::optional<Time> stamp(std::uint64_t tsc);
  [[nodiscard]] std::optional<Time> to_time(std::uint64_t tsc) const;

  const TraceConfig& config_;
  std::uint64_t reference_;
  std::uint64_t tsc_ = 0;  // of the last stamp; 0 before the first

  std::optional<std::uint32_t> mtc_;  // the last MTC payload, or the one that TMA implies
  std::uint32_t mtc_mask_ = 0;        // the bits of it that are known
  std::uint64_t crystal_origin_ = 0;  // the TSC at the crystal tick that TMA names
  std::int64_t crystal_ticks_ = 0;    // since then

  std::uint8_t ratio_ = 0;
  std::uint64_t cycle_origin_ = 0, cycles_ = 0;
};

}  // namespace ptsb::flow
