#include "words.hpp"

#include <charconv>

#include "command.hpp"
#include "record/limits.hpp"
#include "support/escape.hpp"
#include "support/lines.hpp"

namespace ptsb::cli {
namespace {

std::optional<std::uint64_t> parse_number(std::string_view text) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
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

Time parse_time(std::string_view text) {
  constexpr std::uint64_t second = 1'000'000'000;
  std::vector<std::string> parts = split(text, '.');
  if (parts.size() == 1) parts.emplace_back();
  if (parts.size() == 2 && parts[1].size() <= 9) {
    parts[1].resize(9, '0');
    const auto seconds = parse_number(parts[0]);
    const auto fraction = parse_number(parts[1]);
    if (seconds && fraction && *seconds <= (UINT64_MAX - *fraction) / second) {
      return Time{*seconds * second + *fraction};
    }
  }
  throw UsageError("--time: " + in_quotes(text) + " is no time in seconds, such as 1234.567890123");
}

std::optional<Address> parse_address(std::string_view text) {
  const auto number = pevent::support::parse_hex(text);
  return number ? std::optional(Address{*number}) : std::nullopt;
}

void add_cpus(const std::string& list, std::vector<Cpu>& cpus) {
  for (const std::string& part : split(list)) {
    const std::vector<std::string> ends = split(part, '-');
    const auto first = parse_number(ends.front());
    const auto last = parse_number(ends.back());
    if (ends.size() > 2 || !first || !last || *first > *last || *last >= pevent::limit::cpus) {
      throw UsageError("--cpu: " + in_quotes(part) + " is neither a CPU nor a range such as 0-3");
    }
    for (std::uint64_t cpu = *first; cpu <= *last; ++cpu) cpus.push_back(static_cast<Cpu>(cpu));
  }
}

}  // namespace ptsb::cli
