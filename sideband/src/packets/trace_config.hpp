// How the trace was recorded: the processor, its clocks, and the options of the Intel PT event.
#pragma once

#include <intel-pt.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pevent/time.hpp"
#include "sideband/items.hpp"

namespace ptsb::flow {

constexpr bool is_kernel(Address address) { return (raw(address) >> 63) != 0; }

struct AddressFilter {
  std::uint64_t start = 0, size = 0;  // with a file, `start` is an offset in it
  std::string file;
  bool stops = false;  // a TraceStop range, and not a range to trace
};

// Reads perf's list, such as "filter 0x1000/0x80@/bin/ls,stop 0x2000/0x10@/bin/ls".
std::vector<AddressFilter> parse_filters(std::string_view text);
// Reads perf's CPUID feature, such as "GenuineIntel,6,78,3".
pt_cpu parse_cpu(std::string_view cpuid);

struct TraceConfig {
  pt_config libipt{};                    // the CPU, its errata and its clock ratios
  std::optional<pevent::TimeConv> time;  // from TSC to perf time
  std::vector<AddressFilter> filters;
  bool snapshot = false;
  bool compresses_returns = true;  // true unless it is known to be off
  bool traces_kernel = true;       // true unless it is known to be off
  bool pauses_itself = false;      // other events pause and resume the trace, with no record
  // The kernel's buffer-full interrupt (PMI) comes at multiples of this many bytes. By default that
  // is half of the buffer.
  std::uint64_t watermark = 64 << 10;
};

// libipt knows only filters that are given as addresses, and none by file. The first function
// copies those from `filters` to `libipt`, and the second from `libipt` to `filters`.
void set_libipt_filters(TraceConfig& config);
void take_libipt_filters(TraceConfig& config);

}  // namespace ptsb::flow
