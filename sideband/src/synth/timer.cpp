#include "synth/timer.hpp"

namespace ptsb::synth {
namespace {

// A longer time with no packet is simulated as a stop of the core's clocks, so that it costs one
// TSC packet rather than an MTC for every period.
constexpr std::uint64_t max_silent_periods = 64;

}  // namespace

Timer::Timer(const Options& options, const Clock& clock, PacketWriter& packets)
    : options_(options), clock_(clock), packets_(packets), core_ratio_(options.cpu.nominal_ratio) {}

void Timer::synchronize() {
  const std::uint64_t tsc = raw(clock_.tsc());
  if (options_.timing >= Timing::tsc) {
    packets_.write({.type = ppt_tsc, .payload = {.tsc = {tsc & ((1ULL << 56) - 1)}}});
  }
  if (options_.timing >= Timing::mtc) {
    const std::uint32_t ratio = options_.cpu.tsc_per_crystal_tick;
    packets_.write({.type = ppt_tma,
                    .payload = {.tma = {static_cast<std::uint16_t>(tsc / ratio),
                                        static_cast<std::uint16_t>(tsc % ratio)}}});
  }
  packets_.write({.type = ppt_cbr, .payload = {.cbr = {core_ratio_}}});
  period_ = period_at(tsc);
  counted_tsc_ = tsc;
}

void Timer::catch_up() {
  write_due_periods();
  count_cycles(raw(clock_.tsc()));
}

void Timer::catch_up_for_branch() {
  write_due_periods();
  if (!packets_.has_pending_tnt()) count_cycles(raw(clock_.tsc()));
}

void Timer::skip() {
  const std::uint64_t tsc = raw(clock_.tsc());
  if (period_at(tsc) - period_ <= max_silent_periods) period_ = period_at(tsc);
  counted_tsc_ = tsc;
}

void Timer::change_frequency(std::uint8_t ratio) {
  catch_up();
  core_ratio_ = ratio;
  packets_.write({.type = ppt_cbr, .payload = {.cbr = {ratio}}});
}

std::uint64_t Timer::period_at(std::uint64_t tsc) const {
  return tsc / options_.cpu.tsc_per_crystal_tick >> options_.mtc_period;
}

void Timer::write_due_periods() {
  if (options_.timing < Timing::mtc || packets_.muted()) return;
  const std::uint64_t due = period_at(raw(clock_.tsc()));
  const bool sleeps = due - period_ > max_silent_periods;
  while (period_ < due) {
    ++period_;
    count_cycles((period_ << options_.mtc_period) * options_.cpu.tsc_per_crystal_tick);
    packets_.write({.type = ppt_mtc, .payload = {.mtc = {static_cast<std::uint8_t>(period_)}}});
    // The clocks stop only after the period in which the last instruction ran.
    if (sleeps) synchronize();
  }
}

void Timer::count_cycles(std::uint64_t tsc) {
  if (options_.timing != Timing::cyc || tsc <= counted_tsc_) return;
  // Rounding down keeps a decoder's estimate from passing the true time.
  const std::uint64_t cycles = (tsc - counted_tsc_) * core_ratio_ / options_.cpu.nominal_ratio;
  if (cycles == 0) return;
  packets_.write({.type = ppt_cyc, .payload = {.cyc = {cycles}}});
  counted_tsc_ = tsc;
}

}  // namespace ptsb::synth
