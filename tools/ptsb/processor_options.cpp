#include "processor_options.hpp"

#include <fmt/core.h>

#include <cmath>
#include <tuple>

#include "ptxed_words.hpp"
#include "words.hpp"

namespace ptsb::cli {
namespace {

template <class Number>
Number number_or_zero(const std::string& option, const std::optional<std::string>& text,
                      Number most) {
  return static_cast<Number>(text ? parse_c_number(option, *text, most) : 0);
}

}  // namespace

std::vector<Argument> ProcessorOptions::arguments() {
  std::vector<Argument> all{
      {"--cpu-model", &model_,
       "Or --cpu. The processor, for its errata: FAMILY/MODEL[/STEPPING], auto or none", "F/M/S"},
      {"--tsc-freq", &tsc_frequency_,
       "The TSC's frequency, such as 2.4GHz. Without it, a time is the TSC over 10^9", "HZ"},
      {"--mtc-freq", &mtc_frequency_, "For MTC packets: IA32_RTIT_CTL.MTCFreq", "N"},
      {"--cpuid-0x15.eax", &crystal_ticks_, "For MTC packets: EAX of CPUID leaf 0x15", "N"},
      {"--cpuid-0x15.ebx", &tsc_ticks_, "For MTC packets: EBX of CPUID leaf 0x15", "N"},
      {"--nom-freq", &nominal_ratio_, "For CYC packets: MSR_PLATFORM_INFO[15:8]", "N"}};
  for (std::size_t index = 0; index < filters_.size(); ++index) {
    const auto add = [&](std::string_view part, Value& value, std::string_view help) {
      const std::string name = fmt::format("addr{}_{}", index, part);
      all.push_back(
          {"--filter-" + name, &value, fmt::format("Or --filter:{}. {}", name, help), "N"});
    };
    add("cfg", filters_[index].use, "1 traces the range; 2 stops in it");
    add("a", filters_[index].first, "The range's first address");
    add("b", filters_[index].last, "The range's last address");
  }
  return all;
}

pt_conf_addr_filter ProcessorOptions::filters() const {
  pt_conf_addr_filter all{};
  std::array ranges{std::tie(all.addr0_a, all.addr0_b), std::tie(all.addr1_a, all.addr1_b),
                    std::tie(all.addr2_a, all.addr2_b), std::tie(all.addr3_a, all.addr3_b)};
  for (std::size_t index = 0; index < filters_.size(); ++index) {
    const Filter& filter = filters_[index];
    const std::string name = fmt::format("--filter:addr{}_", index);
    const auto use = number_or_zero<std::uint64_t>(name + "cfg", filter.use, 2);
    auto& [first, last] = ranges[index];
    first = number_or_zero<std::uint64_t>(name + 'a', filter.first, UINT64_MAX);
    last = number_or_zero<std::uint64_t>(name + 'b', filter.last, UINT64_MAX);
    if (!filter.use && (filter.first || filter.last)) {
      throw UsageError(name + "cfg is missing: 1 traces the range, and 2 stops in it");
    }
    if (use != 0 && (!filter.last || last < first)) {
      throw UsageError(fmt::format("{0}b must be given, and not below {0}a", name));
    }
    all.config.addr_cfg |= use << (4 * index);
  }
  return all;
}

pt_config ProcessorOptions::config() const {
  pt_config config;
  pt_config_init(&config);
  if (model_) config.cpu = parse_cpu_model(*model_);
  config.mtc_freq = number_or_zero<std::uint8_t>("--mtc-freq", mtc_frequency_, 15);
  config.nom_freq = number_or_zero<std::uint8_t>("--nom-freq", nominal_ratio_, UINT8_MAX);
  config.cpuid_0x15_eax =
      number_or_zero<std::uint32_t>("--cpuid-0x15.eax", crystal_ticks_, UINT32_MAX);
  config.cpuid_0x15_ebx = number_or_zero<std::uint32_t>("--cpuid-0x15.ebx", tsc_ticks_, UINT32_MAX);
  if ((config.cpuid_0x15_eax == 0) != (config.cpuid_0x15_ebx == 0)) {
    throw UsageError("give both --cpuid-0x15.eax and --cpuid-0x15.ebx, or neither");
  }
  config.addr_filter = filters();
  return config;
}

std::optional<pevent::TimeConv> ProcessorOptions::clock() const {
  if (!tsc_frequency_) return {};
  // The bounds catch a number that was meant as kHz or MHz, and keep the conversion within 64 bits.
  const std::optional<double> hertz = parse_frequency(*tsc_frequency_);
  if (!hertz || !(*hertz >= 1e8 && *hertz <= 1e11)) {
    throw UsageError("--tsc-freq: " + in_quotes(*tsc_frequency_) +
                     " is no frequency from 100MHz to 100GHz, such as 2.4GHz or 2400000000");
  }
  constexpr int shift = 30;
  return pevent::TimeConv{
      .time_shift = shift,
      .time_mult = static_cast<std::uint64_t>(std::llround(std::ldexp(1e9 / *hertz, shift)))};
}

}  // namespace ptsb::cli
