// Turns the timing packets (TSC, TMA, MTC, CBR and CYC) into perf time, so that trace can be
// compared with sideband records.
#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include "packets/trace_config.hpp"
#include "sideband/packet.hpp"

namespace ptsb::flow {

// Divides by multiplying, where that is exact. A division would take longer than the rest of a CYC
// packet.
class Divisor {
 public:
  explicit Divisor(std::uint32_t value = 0)
      : value_(value), inverse_(value > 1 ? ~0ULL / value + 1 : 0) {}

  [[nodiscard]] bool is_zero() const { return value_ == 0; }
  friend std::uint64_t operator/(std::uint64_t number, const Divisor& divisor) {
    __extension__ using Wide = unsigned __int128;
    if (divisor.value_ == 1) return number;
    if (number >> 32 != 0) return number / divisor.value_;
    return static_cast<std::uint64_t>(Wide{number} * divisor.inverse_ >> 64);
  }

 private:
  std::uint32_t value_;
  std::uint64_t inverse_;
};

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
  // For a row of MTC packets. The one before them must have given a time.
  std::optional<Time> count_mtc_periods(std::uint64_t periods, std::uint8_t last_payload);
  std::optional<Time> on_cyc(std::uint64_t cycles);
  [[nodiscard]] std::optional<Time> to_time(std::uint64_t tsc) const;

 private:
  std::optional<Time> on_tsc(std::uint64_t low_56_bits);
  void on_tma(std::uint16_t crystal, std::uint16_t fast_counter);
  void on_cbr(std::uint8_t ratio);
  std::optional<Time> set_tsc(std::uint64_t tsc);

  const TraceConfig& config_;
  std::uint64_t reference_;
  Divisor crystal_divisor_{config_.libipt.cpuid_0x15_eax};
  std::uint64_t tsc_ = 0;  // by the last TSC or MTC packet; 0 before the first

  std::uint32_t mtc_ = 0;             // the last MTC payload, or the one that TMA implies
  std::uint32_t mtc_mask_ = 0;        // the bits of it that are known; none before a TMA
  std::uint64_t crystal_origin_ = 0;  // the TSC at the crystal tick that TMA names
  std::int64_t crystal_ticks_ = 0;    // crystal ticks since `crystal_origin_`

  Divisor ratio_;                                // core:bus ratio, from CBR
  std::uint64_t cycle_origin_ = 0, cycles_ = 0;  // a TSC value, and the core cycles since
};

// These are inline, since a call would pass each result through memory and stall on it.
[[gnu::always_inline]] inline std::optional<Time> Clock::on_mtc(std::uint8_t payload) {
  if (mtc_mask_ == 0) return {};
  return count_mtc_periods((payload - mtc_) & mtc_mask_, payload);
}

[[gnu::always_inline]] inline std::optional<Time> Clock::count_mtc_periods(
    std::uint64_t periods, std::uint8_t last_payload) {
  mtc_ = last_payload;
  mtc_mask_ = 0xff;
  crystal_ticks_ += static_cast<std::int64_t>(periods << config_.libipt.mtc_freq);
  const pt_config& libipt = config_.libipt;
  const auto ticks = static_cast<std::uint64_t>(std::max<std::int64_t>(crystal_ticks_, 0));
  return set_tsc(
      std::max(tsc_, crystal_origin_ + ticks * libipt.cpuid_0x15_ebx / crystal_divisor_));
}

[[gnu::always_inline]] inline std::optional<Time> Clock::on_cyc(std::uint64_t cycles) {
  cycles_ += cycles;
  if (tsc_ == 0 || ratio_.is_zero() || config_.libipt.nom_freq == 0) return {};
  return to_time(cycle_origin_ + cycles_ * config_.libipt.nom_freq / ratio_);
}

[[gnu::always_inline]] inline std::optional<Time> Clock::set_tsc(std::uint64_t tsc) {
  tsc_ = cycle_origin_ = tsc;
  cycles_ = 0;
  return to_time(tsc);
}

[[gnu::always_inline]] inline std::optional<Time> Clock::to_time(std::uint64_t tsc) const {
  if (!config_.time) return {};
  return config_.time->to_time(Tsc{tsc});
}

}  // namespace ptsb::flow
