#include "packets/clock.hpp"

#include <algorithm>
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
  mtc_.reset();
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

std::optional<Time> Clock::on_mtc(std::uint8_t payload) {
  if (!mtc_) return {};
  const pt_config& libipt = config_.libipt;
  const std::uint32_t periods = (payload - *mtc_) & mtc_mask_;
  mtc_ = payload;
  mtc_mask_ = 0xff;
  crystal_ticks_ += std::int64_t{periods} << libipt.mtc_freq;
  const auto ticks = static_cast<std::uint64_t>(std::max<std::int64_t>(crystal_ticks_, 0));
  return set_tsc(
      std::max(tsc_, crystal_origin_ + ticks * libipt.cpuid_0x15_ebx / libipt.cpuid_0x15_eax));
}

void Clock::on_cbr(std::uint8_t ratio) {
  // The cycles before the first CBR ran at its ratio.
  if (ratio_ != 0) cycle_origin_ += std::exchange(cycles_, 0) * config_.libipt.nom_freq / ratio_;
  ratio_ = ratio;
}

std::optional<Time> Clock::on_cyc(std::uint64_t cycles) {
  cycles_ += cycles;
  if (tsc_ == 0 || ratio_ == 0 || config_.libipt.nom_freq == 0) return {};
  return to_time(cycle_origin_ + cycles_ * config_.libipt.nom_freq / ratio_);
}

std::optional<Time> Clock::set_tsc(std::uint64_t tsc) {
  tsc_ = cycle_origin_ = tsc;
  cycles_ = 0;
  return to_time(tsc);
}

std::optional<Time> Clock::to_time(std::uint64_t tsc) const {
  if (!config_.time) return {};
  return config_.time->to_time(Tsc{tsc});
}

}  // namespace ptsb::flow
