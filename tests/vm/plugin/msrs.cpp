#include "msrs.hpp"

namespace ptsb::vm {
namespace {

namespace msr {
constexpr std::uint32_t first_counter = 0xc1, first_event_select = 0x186, counter_count = 8;
constexpr std::uint32_t platform_info = 0xce;
constexpr std::uint32_t fixed_control = 0x38d, global_status = 0x38e, global_control = 0x38f;
constexpr std::uint32_t global_status_reset = 0x390;
constexpr std::uint32_t output_base = 0x560, output_pointers = 0x561, trace_status = 0x571;
constexpr std::uint32_t first_range_bound = 0x580;
}  // namespace msr

bool belongs_to_counters(std::uint32_t number) {
  return number - msr::first_counter < msr::counter_count ||
         number - msr::first_event_select < msr::counter_count ||
         (number >= msr::fixed_control && number <= msr::global_control);
}

}  // namespace

std::optional<std::uint64_t> Msrs::read(std::uint32_t number) {
  if (belongs_to_counters(number)) return counters_[number];
  if (is_range_bound(number)) return tracer_.range_bounds[number - msr::first_range_bound];
  switch (number) {
    case msr::platform_info:
      return bus_ratio << 8;
    case trace_control_msr:
      return tracer_.control().bits;
    case msr::output_base:
      tracer_.flush();
      return tracer_.output.base;
    case msr::output_pointers:
      tracer_.flush();
      return tracer_.output.pointers();
    case msr::trace_status:
      tracer_.flush();
      return tracer_.status();
    default:
      return std::nullopt;
  }
}

void Msrs::write(std::uint32_t number, std::uint64_t value) {
  if (belongs_to_counters(number)) counters_[number] = value;
  if (is_range_bound(number)) tracer_.range_bounds[number - msr::first_range_bound] = value;
  if (number == msr::global_status_reset) counters_[msr::global_status] &= ~value;
  if (number == msr::output_base) tracer_.output.base = value;
  if (number == msr::output_pointers) tracer_.output.set_pointers(value);
  if (number == msr::trace_status) tracer_.set_status(value);
}

void Msrs::note_trace_interrupt() {
  constexpr std::uint64_t trace_topa_pmi = std::uint64_t{1} << 55;
  counters_[msr::global_status] |= trace_topa_pmi;
}

bool Msrs::is_range_bound(std::uint32_t number) const {
  return number - msr::first_range_bound < tracer_.range_bounds.size();
}

}  // namespace ptsb::vm
