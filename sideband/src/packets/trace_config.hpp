// How the trace was recorded: the processor, its clocks, and the options of the Intel PT event.
#pragma once

#include <intel-pt.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "packets/errata.hpp"
#include "pevent/time.hpp"
#include "sideband/items.hpp"

namespace ptsb::flow {

inline constexpr Address start_of_kernel{1ULL << 63};
constexpr bool is_kernel(Address address) { return address >= start_of_kernel; }

struct AddressFilter {
  std::uint64_t start = 0, size = 0;  // with a file, `start` is an offset in it
  std::string file;
  bool stops = false;  // a TraceStop range, and not a range to trace
};

// What a pt_config cannot say. The defaults assume nothing.
struct TraceSettings {
  std::vector<AddressFilter> filters;
  bool snapshot = false;
  bool has_tnt = true;
  bool compresses_returns = true;  // true unless it is known to be off
  bool traces_kernel = true;       // true unless it is known to be off
  bool pauses_itself = false;      // other events pause and resume the trace, with no record
  // The kernel's buffer-full interrupt (PMI) comes at multiples of this many bytes. By default that
  // is half of the buffer.
  std::uint64_t watermark = 64 << 10;
};

struct TraceConfig : TraceSettings {
  pt_config libipt{};                    // the CPU, its errata and its clock ratios
  std::optional<pevent::TimeConv> time;  // from TSC to perf time
  std::uint32_t errata = 0;              // of Erratum
  // Linux recorded it. So the sideband tells nothing of guests, and CR3 filtering was off.
  bool by_linux = false;
  Tsc some_tsc{};  // of any moment in the recording; 0 if none is known
};

// `libipt` may be null. Its address filters become the settings' filters.
TraceConfig config_from(const pt_config* libipt, const std::optional<pevent::TimeConv>& time);
// Adds the settings. libipt gets the filters that are given as addresses, and knows no others.
void apply_settings(TraceSettings settings, TraceConfig& config);

}  // namespace ptsb::flow
