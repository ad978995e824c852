// Parses the values of arguments: lists, numbers, addresses, times and CPUs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sideband/flow.hpp"

namespace ptsb::cli {

std::vector<std::string> split(std::string_view text, char separator = ',');
// What the user typed, escaped and quoted for a message.
std::string in_quotes(std::string_view text);

std::string_view trimmed(std::string_view text);
// Separated by commas, spaces or line ends. Throws UsageError if there is none.
std::vector<std::string> list_items(const std::string& option, std::string_view list);
// Separated by commas, other than those inside a C++ name. Throws UsageError if there is none.
std::vector<std::string> list_names(const std::string& option, std::string_view list);

// In decimal, even with leading zeros, or in hex after 0x. Throws UsageError.
template <class Number>
Number parse_number(const std::string& option, std::string_view text);
// In hex, with or without 0x.
std::optional<Address> parse_address(std::string_view text);
// Seconds with up to nine decimals, as perf prints them. Throws UsageError.
Time parse_time(std::string_view text);
// "START,STOP", or as in perf several such between spaces. Throws UsageError.
void add_time_ranges(const std::string& list, std::vector<TimeRange>& ranges);
// In nanoseconds. The text ends in ns, us, ms or s. Throws UsageError.
std::uint64_t parse_duration(const std::string& option, std::string_view text);
// In hertz. The text may end in Hz, kHz, MHz or GHz.
std::optional<double> parse_frequency(std::string_view text);
// "0,2-5", as perf takes it. Throws UsageError.
void add_cpus(const std::string& list, std::vector<Cpu>& cpus);

}  // namespace ptsb::cli
