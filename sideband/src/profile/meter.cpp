#include "profile/meter.hpp"

#include <utility>

namespace ptsb::profiles {

void Meter::pass_time(Time time) {
  const std::uint64_t passed = raw(time) - raw(std::exchange(now_.time, time));
  if (!has_clock_) return;
  now_.cost.time += passed;
  bus_time_ += passed * core_ratio_;
  now_.cost.cycles = static_cast<std::uint64_t>(static_cast<double>(bus_time_) * bus_ghz_);
}

void Meter::begin(const Batch& batch) {
  const Time time = std::max(now_.time, batch.runs.front().time);
  const std::uint64_t passed = raw(time) - raw(now_.time);
  const std::uint64_t switched_out = std::max(batch.off_cpu, off_cpu_) - off_cpu_;
  off_cpu_ += switched_out;
  if (!has_clock_ || away_ == Away::not_started || now_.time == Time{}) {
    now_.time = time;
  } else if (away_ == Away::in_gap) {
    time_in_gaps_ += passed;
    now_.time = time;
  } else {
    // The records' clock is finer than the trace's, so they can claim more than has passed.
    const std::uint64_t off_cpu = std::min(switched_out, passed);
    const std::uint64_t in_kernel = away_ == Away::in_kernel ? passed - off_cpu : 0;
    now_.cost.off_cpu_time += off_cpu;
    now_.cost.kernel_time += in_kernel;
    now_.time = Time{raw(now_.time) + off_cpu + in_kernel};
    pass_time(time);
  }
  away_ = Away::no;
  core_ratio_ = batch.core_ratio;
  is_uncertain_ = batch.doubt != Doubt::none;
}

void Meter::end(const Batch& batch) {
  run_to(delivered_ += batch.instructions, batch.runs.back().time);
  last_ending_ = batch.runs.back().block->ending;
  // An INT n that turns out to have run comes after the interrupt that stands for it.
  if (last_ending_ == Ending::far_call && !batch.next && batch.instructions == 1)
    away_ = Away::in_kernel;
}

void Meter::add(const Event& event) {
  using enum Event::Kind;
  if (event.kind != disabled && event.kind != interrupt && event.kind != trace_stopped) return;
  run_to(delivered_, event.place.time);
  if (away_ != Away::no || (event.kind == interrupt && event.to)) return;
  if (event.kind == interrupt || (event.kind == disabled && last_ending_ == Ending::far_call)) {
    away_ = Away::in_kernel;
  } else {
    lose_track();
  }
}

void Meter::add(const Gap& gap) {
  // Of a cycle only the number of rounds is missing.
  if (gap.cause == GapCause::uncounted_cycle) {
    ++now_.gaps;
  } else {
    lose_track();
  }
}

void Meter::lose_track() {
  ++now_.gaps;
  if (away_ != Away::not_started) away_ = Away::in_gap;
}

}  // namespace ptsb::profiles
