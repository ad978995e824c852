#include "packets/trace_config.hpp"

#include <cinttypes>
#include <cstdio>

namespace ptsb::flow {

namespace {

using Bound = std::uint64_t pt_conf_addr_filter::*;
constexpr std::pair<Bound, Bound> libipt_ranges[] = {
    {&pt_conf_addr_filter::addr0_a, &pt_conf_addr_filter::addr0_b},
    {&pt_conf_addr_filter::addr1_a, &pt_conf_addr_filter::addr1_b},
    {&pt_conf_addr_filter::addr2_a, &pt_conf_addr_filter::addr2_b},
    {&pt_conf_addr_filter::addr3_a, &pt_conf_addr_filter::addr3_b}};
constexpr std::uint64_t libipt_filters = 1, libipt_stops = 2;  // in four bits for each range

}  // namespace

void set_libipt_filters(TraceConfig& config) {
  pt_conf_addr_filter& ranges = config.libipt.addr_filter;
  std::size_t used = 0;
  for (const AddressFilter& filter : config.filters) {
    if (!filter.file.empty() || used == std::size(libipt_ranges)) continue;
    ranges.*libipt_ranges[used].first = filter.start;
    ranges.*libipt_ranges[used].second = filter.start + filter.size - 1;
    ranges.config.addr_cfg |= (filter.stops ? libipt_stops : libipt_filters) << (4 * used++);
  }
}

void take_libipt_filters(TraceConfig& config) {
  const pt_conf_addr_filter& ranges = config.libipt.addr_filter;
  std::uint64_t uses = ranges.config.addr_cfg;
  for (const auto& [first, last] : libipt_ranges) {
    if (const std::uint64_t use = uses & 0xf; use != 0) {
      config.filters.push_back(
          {ranges.*first, ranges.*last - ranges.*first + 1, {}, use == libipt_stops});
    }
    uses >>= 4;
  }
}

std::vector<AddressFilter> parse_filters(std::string_view text) {
  std::vector<AddressFilter> filters;
  while (!text.empty()) {
    const std::string entry(text.substr(0, text.find(',')));
    text.remove_prefix(std::min(text.size(), entry.size() + 1));
    char action[16];
    AddressFilter filter;
    if (std::sscanf(entry.c_str(), " %15s %" SCNx64 "/%" SCNx64, action, &filter.start,
                    &filter.size) != 3) {
      continue;
    }
    if (const auto at = entry.find('@'); at != std::string::npos)
      filter.file = entry.substr(at + 1);
    filter.stops = std::string_view(action) != "filter";
    filters.push_back(std::move(filter));
  }
  return filters;
}

pt_cpu parse_cpu(std::string_view cpuid) {
  pt_cpu cpu{};
  if (std::sscanf(std::string(cpuid).c_str(), "GenuineIntel,%" SCNu16 ",%" SCNu8 ",%" SCNu8,
                  &cpu.family, &cpu.model, &cpu.stepping) != 3) {
    return {};
  }
  cpu.vendor = pcv_intel;
  return cpu;
}

}  // namespace ptsb::flow
