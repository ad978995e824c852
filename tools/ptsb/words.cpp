#include "words.hpp"

#include <strings.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <sstream>

#include "command.hpp"
#include "record/limits.hpp"
#include "support/escape.hpp"
#include "support/lines.hpp"

namespace ptsb::cli {
namespace {

constexpr std::string_view spaces = " \t\r\n";

template <class Number>
std::optional<Number> parse_digits(std::string_view text, int base = 10) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return number;
}

}  // namespace

std::string in_quotes(std::string_view text) { return "'" + pevent::support::escape(text) + "'"; }

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  for (const char letter : text) {
    if (letter == separator) {
      parts.emplace_back();
    } else {
      parts.back() += letter;
    }
  }
  return parts;
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size()));
  return text.substr(0, text.find_last_not_of(spaces) + 1);
}

std::vector<std::string> list_items(const std::string& option, std::string_view list) {
  std::string text(list);
  std::ranges::replace_if(
      text, [](char letter) { return spaces.find(letter) != spaces.npos; }, ',');
  std::vector<std::string> items = split(text);
  std::erase(items, "");
  // An empty list, as from a pgrep that found nothing, must not select everything.
  if (items.empty()) throw UsageError(option + ": the list is empty");
  return items;
}

std::vector<std::string> list_names(const std::string& option, std::string_view list) {
  std::vector<std::string> names(1);
  int depth = 0;
  for (const char letter : list) {
    std::string& name = names.back();
    const bool is_operator = name.ends_with("operator") || name.ends_with("operator<");
    if (letter == '(' || letter == '[' || (letter == '<' && !is_operator)) ++depth;
    if (letter == ')' || letter == ']' || letter == '>') depth = std::max(depth - 1, 0);
    if (letter == '\n' || (letter == ',' && depth == 0)) {
      names.emplace_back();
    } else {
      name += letter;
    }
  }
  for (std::string& name : names) name = std::string(trimmed(name));
  std::erase(names, "");
  if (names.empty()) throw UsageError(option + ": the list is empty");
  return names;
}

template <class Number>
Number parse_number(const std::string& option, std::string_view text) {
  std::string_view digits = trimmed(text);
  if (digits.starts_with('+')) digits.remove_prefix(1);
  const bool is_hex = digits.starts_with("0x") || digits.starts_with("0X");
  const auto number = parse_digits<Number>(digits.substr(is_hex ? 2 : 0), is_hex ? 16 : 10);
  if (number) return *number;
  throw UsageError(option + ": " + in_quotes(text) + " is no number from " +
                   std::to_string(std::numeric_limits<Number>::min()) + " to " +
                   std::to_string(std::numeric_limits<Number>::max()));
}
template std::uint32_t parse_number(const std::string&, std::string_view);
template std::uint64_t parse_number(const std::string&, std::string_view);
template std::int64_t parse_number(const std::string&, std::string_view);

Time parse_time(std::string_view text) {
  constexpr std::uint64_t second = 1'000'000'000;
  // perf puts a colon after each time.
  const std::string_view number = trimmed(text);
  std::vector<std::string> parts =
      split(number.substr(0, number.size() - (number.ends_with(':') ? 1 : 0)), '.');
  if (parts.size() == 1) parts.emplace_back();
  if (parts.size() == 2 && parts[1].size() <= 9 && !(parts[0] + parts[1]).empty()) {
    parts[1].resize(9, '0');
    const auto seconds = parse_digits<std::uint64_t>('0' + parts[0]);
    const auto fraction = parse_digits<std::uint64_t>(parts[1]);
    if (seconds && fraction && *seconds <= (UINT64_MAX - *fraction) / second) {
      return Time{*seconds * second + *fraction};
    }
  }
  throw UsageError("--time: " + in_quotes(text) + " is no time in seconds, such as 1234.567890123");
}

void add_time_ranges(const std::string& list, std::vector<TimeRange>& ranges) {
  const auto add = [&](const std::vector<std::string>& ends) {
    TimeRange& range = ranges.emplace_back();
    if (!trimmed(ends[0]).empty()) range.from = parse_time(ends[0]);
    if (ends.size() == 2 && !trimmed(ends[1]).empty()) range.to = parse_time(ends[1]);
    if (range.from > range.to) throw UsageError("--time: the range stops before it starts");
  };
  // A lone range may have spaces in it.
  if (std::ranges::count(list, ',') <= 1) return add(split(list));
  std::istringstream words(list);
  for (std::string word; words >> word;) {
    if (std::ranges::count(word, ',') != 1) {
      throw UsageError("--time: " + in_quotes(word) +
                       " is not START,STOP; put spaces between ranges, and none in them");
    }
    add(split(word));
  }
}

std::uint64_t parse_duration(const std::string& option, std::string_view text) {
  constexpr std::pair<std::string_view, double> units[] = {
      {"ns", 1}, {"us", 1e3}, {"µs", 1e3}, {"ms", 1e6}, {"s", 1e9}};
  const std::string whole(trimmed(text));
  if (whole == "0") return 0;
  char* rest = nullptr;
  const double number = std::strtod(whole.c_str(), &rest);
  for (const auto& [unit, nanoseconds] : units) {
    const double length = number * nanoseconds;
    if (rest != whole.c_str() && trimmed(rest) == unit && length >= 0 && length < 9e18)
      return static_cast<std::uint64_t>(std::llround(length));
  }
  throw UsageError(option + ": " + in_quotes(text) +
                   " is no time in ns, us, ms or s, such as 10us");
}

std::optional<Address> parse_address(std::string_view text) {
  const auto number = pevent::support::parse_hex(trimmed(text));
  return number ? std::optional(Address{*number}) : std::nullopt;
}

std::optional<double> parse_frequency(std::string_view text) {
  constexpr std::pair<const char*, double> units[] = {
      {"", 1}, {"Hz", 1}, {"kHz", 1e3}, {"MHz", 1e6}, {"GHz", 1e9}};
  const std::string whole(trimmed(text));
  char* rest = nullptr;
  const double number = std::strtod(whole.c_str(), &rest);
  const std::string given(trimmed(rest));
  for (const auto& [unit, hertz] : units) {
    if (::strcasecmp(given.c_str(), unit) == 0) return number * hertz;
  }
  return std::nullopt;
}

void add_cpus(const std::string& list, std::vector<Cpu>& cpus) {
  for (const std::string& part : list_items("--cpu", list)) {
    const std::vector<std::string> ends = split(part, '-');
    const auto first = parse_digits<std::uint64_t>(ends.front());
    const auto last = parse_digits<std::uint64_t>(ends.back());
    if (ends.size() > 2 || !first || !last || *first > *last || *last >= pevent::limit::cpus) {
      throw UsageError("--cpu: " + in_quotes(part) + " is neither a CPU nor a range such as 0-3");
    }
    for (std::uint64_t cpu = *first; cpu <= *last; ++cpu) cpus.push_back(static_cast<Cpu>(cpu));
  }
}

}  // namespace ptsb::cli
