#include "packets/trace_config.hpp"

#include <algorithm>
#include <cstring>

namespace ptsb::flow {

namespace {

using Bound = std::uint64_t pt_conf_addr_filter::*;
constexpr std::pair<Bound, Bound> libipt_ranges[] = {
    {&pt_conf_addr_filter::addr0_a, &pt_conf_addr_filter::addr0_b},
    {&pt_conf_addr_filter::addr1_a, &pt_conf_addr_filter::addr1_b},
    {&pt_conf_addr_filter::addr2_a, &pt_conf_addr_filter::addr2_b},
    {&pt_conf_addr_filter::addr3_a, &pt_conf_addr_filter::addr3_b}};
constexpr std::uint64_t libipt_filters = 1, libipt_stops = 2;  // in four bits for each range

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

}  // namespace

TraceConfig config_from(const pt_config* libipt, const std::optional<pevent::TimeConv>& time) {
  TraceConfig config;
  config.time = time;
  pt_config_init(&config.libipt);
  if (libipt != nullptr)
    std::memcpy(&config.libipt, libipt, std::min(libipt->size, sizeof(pt_config)));
  config.libipt.size = sizeof(pt_config);
  config.errata = errata_of(config.libipt);
  set_errata(config.errata, config.libipt);
  take_libipt_filters(config);
  return config;
}

void apply_settings(TraceSettings settings, TraceConfig& config) {
  static_cast<TraceSettings&>(config) = std::move(settings);
  set_libipt_filters(config);
  // A caller that gave its filters to libipt has none here.
  if (config.filters.empty()) take_libipt_filters(config);
}

}  // namespace ptsb::flow
