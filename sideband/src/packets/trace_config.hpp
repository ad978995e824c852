// How the trace was recorded.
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
  bool stops = false;
};

// Reads perf's list, such as "filter 0x1000/0x80@/bin/ls,stop 0x2000/0x10@/bin/ls".
std::vector<AddressFilter> parse_filters(std::string_view text);
// Reads perf's CPUID feature, such as "GenuineIntel,6,78,3".
pt_cpu parse_cpu(std::string_view cpuid);

struct TraceConfig {
  pt_config libipt{};
  std::optional<pevent::TimeConv> time;
  std::vector<AddressFilter> filters;
  bool snapshot = false;
  bool compresses_returns = true;  // or may do so
  bool traces_kernel = true;       // or may do so
  bool pauses_itself = false;      // other events pause and resume the trace, with no record
  // The buffer's interrupt comes at multiples of this. By default that is half of the buffer.
  std::uint64_t watermark = 64 << 10;
};

// libipt knows only the filters that are given as addresses. These copy them in and out.
void set_libipt_filters(TraceConfig& config);
void take_libipt_filters(TraceConfig& config);

}  // namespace ptsb::flow
