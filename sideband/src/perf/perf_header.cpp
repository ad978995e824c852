#include "perf/perf_header.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cinttypes>
#include <cstdio>
#include <filesystem>

namespace ptsb::flow {
namespace {

// Reads perf's list, such as "filter 0x1000/0x80@/bin/ls,stop 0x2000/0x10@/bin/ls".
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

// Reads perf's CPUID feature, such as "GenuineIntel,6,78,3".
pt_cpu parse_cpu(std::string_view cpuid) {
  pt_cpu cpu{};
  if (std::sscanf(std::string(cpuid).c_str(), "GenuineIntel,%" SCNu16 ",%" SCNu8 ",%" SCNu8,
                  &cpu.family, &cpu.model, &cpu.stepping) != 3) {
    return {};
  }
  cpu.vendor = pcv_intel;
  return cpu;
}

}  // namespace

pt_config processor_in(const pevent::Reader& reader, const pevent::IntelPtInfo& info) {
  pt_config config;
  pt_config_init(&config);
  config.cpu = parse_cpu(reader.features().cpuid);
  config.cpuid_0x15_ebx = static_cast<std::uint32_t>(info.tsc_ctc_numerator);
  config.cpuid_0x15_eax = static_cast<std::uint32_t>(info.tsc_ctc_denominator);
  config.nom_freq = static_cast<std::uint8_t>(info.max_nonturbo_ratio);
  for (const pevent::Event& event : reader.events()) {
    if (event.attr.type != info.pmu_type || info.mtc_period_mask == 0) continue;
    config.mtc_freq = static_cast<std::uint8_t>((event.attr.config & info.mtc_period_mask) >>
                                                std::countr_zero(info.mtc_period_mask));
  }
  return config;
}

TraceSettings trace_settings_in(const pevent::Reader& reader, const pevent::IntelPtInfo& info) {
  TraceSettings settings{.filters = parse_filters(info.filter),
                         .snapshot = info.snapshot_mode != 0};
  for (const pevent::Event& event : reader.events()) {
    settings.pauses_itself = settings.pauses_itself || event.attr.aux_action != 0;
    if (event.attr.type != info.pmu_type) continue;
    settings.traces_kernel = !event.attr.has(pevent::attr_flag::exclude_kernel);
    if (event.attr.aux_watermark != 0) settings.watermark = event.attr.aux_watermark;
    constexpr std::uint64_t notnt = 1ULL << 55;
    settings.has_tnt = (event.attr.config & notnt) == 0;
    settings.compresses_returns = (event.attr.config & info.noretcomp_mask) == 0;
  }
  return settings;
}

Coverage coverage_in(const pevent::Reader& reader, const pevent::IntelPtInfo& info) {
  const auto& words = reader.features().command_line;
  const auto is_inherited_trace = [&](const pevent::Event& event) {
    return event.attr.type == info.pmu_type && event.attr.has(pevent::attr_flag::inherit);
  };
  return {.per_cpu = info.per_cpu_mmaps != 0,
          // perf asks for per-task switch records only when it traces tasks.
          .per_task = info.switches == pevent::SwitchSource::per_task,
          .inherits = std::ranges::any_of(reader.events(), is_inherited_trace),
          .records_switches = info.switches != pevent::SwitchSource::none,
          .is_controlled = std::any_of(words.begin(), std::find(words.begin(), words.end(), "--"),
                                       [](auto word) { return word.starts_with("--control"); })};
}

code::RecordedFacts code_facts_in(const pevent::Reader& reader, const std::string& path) {
  code::RecordedFacts facts{.kcore_dir = reader.kcore_dir(),
                            .kernel_release = std::string(reader.features().os_release),
                            .hostname = std::string(reader.features().hostname)};
  struct stat status {};
  const std::string data = std::filesystem::is_directory(path) ? path + "/data" : path;
  if ((path == "-" ? ::fstat(STDIN_FILENO, &status) : ::stat(data.c_str(), &status)) == 0 &&
      S_ISREG(status.st_mode)) {
    facts.written = code::change_time(status);
  }
  if (path != "-") facts.folder = std::filesystem::absolute(path).parent_path();
  for (const pevent::BuildId& entry : reader.features().build_ids) {
    const int cpumode = entry.misc & pevent::misc_bit::cpumode_mask;
    if (cpumode >= pevent::misc_bit::guest_kernel) continue;
    facts.build_ids.push_back({std::string(entry.filename),
                               {entry.id.begin(), entry.id.end()},
                               cpumode == pevent::misc_bit::user});
  }
  return facts;
}

}  // namespace ptsb::flow
