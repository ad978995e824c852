#include "packets/clock.hpp"

#include <utility>

namespace ptsb::flow {

std::optional<Time> Clock::on_packet(const RawPacket& packet, bool in_guest) {
  using enum RawPacket::Kind;
  if (packet.kind == cyc) return on_cyc(packet.value);
  if (packet.kind == mtc) return on_mtc(static_cast<std::uint8_t>(packet.value));
  if (packet.kind == cbr) on_cbr(static_cast<std::uint8_t>(packet.value));
  if (in_guest) return {};
  if (packet.kind == tma) on_tma(static_cast<std::uint16_t>(packet.value), packet.extra);
  return packet.kind == tsc ? on_tsc(packet.value) : std::nullopt;
}

std::optional<Time> Clock::on_tsc(std::uint64_t low_56_bits) {
  constexpr std::uint64_t period = 1ULL << 56;
  std::uint64_t tsc = (reference_ & ~(period - 1)) | low_56_bits;
  if (tsc > reference_ && tsc - reference_ > period / 2 && tsc >= period) tsc -= period;
  if (tsc < reference_ && reference_ - tsc > period / 2) tsc += period;
  mtc_mask_ = 0;
  return set_tsc(tsc);
}

void Clock::on_tma(std::uint16_t crystal, std::uint16_t fast_counter) {
  const pt_config& libipt = config_.libipt;
  if (tsc_ == 0 || libipt.cpuid_0x15_eax == 0 || libipt.mtc_freq > 15) return;
  // TMA has 16 bits of the crystal clock, so with a long period it lacks MTC's top bits.
  mtc_mask_ = (0xffffU >> libipt.mtc_freq) & 0xffU;
  mtc_ = crystal >> libipt.mtc_freq;
  crystal_origin_ = tsc_ - fast_counter;
  crystal_ticks_ = -static_cast<std::int64_t>(crystal & ((1U << libipt.mtc_freq) - 1));
}

void Clock::on_cbr(std::uint8_t ratio) {
  // The cycles before the first CBR ran at its ratio.
  if (!ratio_.is_zero())
    cycle_origin_ += std::exchange(cycles_, 0) * config_.libipt.nom_freq / ratio_;
  ratio_ = Divisor(ratio);
}

}  // namespace ptsb::flow
