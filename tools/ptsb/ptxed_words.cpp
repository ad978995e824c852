#include "ptxed_words.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cctype>
#include <cerrno>
#include <cstdlib>

#include "command.hpp"
#include "sideband/recording_builder.hpp"
#include "words.hpp"

namespace ptsb::cli {
namespace {

bool is_cpu_model(std::string_view value) {
  return value == "none" || value == "auto" || value.find('/') != std::string_view::npos;
}

std::optional<std::uint64_t> c_number(std::string_view text) {
  const std::string digits(trimmed(text));
  if (std::isdigit(static_cast<unsigned char>(digits[0])) == 0) return {};
  char* end = nullptr;
  errno = 0;
  const std::uint64_t number = std::strtoull(digits.c_str(), &end, 0);
  return errno == 0 && *end == '\0' ? std::optional(number) : std::nullopt;
}

bool names_input(const std::string& path) {
  return path == "-" || ::access(path.c_str(), F_OK) == 0;
}

struct Suffixed {
  std::string path;
  std::vector<std::uint64_t> numbers{};
};

// Takes up to `most` numbers, with dashes between them, from behind the last colon.
Suffixed take_suffix(const std::string& option, const std::string& text, std::size_t most) {
  const std::size_t colon = text.rfind(':');
  Suffixed parsed{text.substr(0, colon)};
  if (colon != std::string::npos && names_input(text) && !names_input(parsed.path)) return {text};
  if (parsed.path.empty()) throw UsageError(option + ": the path is empty");
  if (colon == std::string::npos) return parsed;

  const std::string suffix = text.substr(colon + 1);
  for (const std::string& word : split(suffix, '-')) {
    const auto number = c_number(word);
    if (number && parsed.numbers.size() < most) {
      parsed.numbers.push_back(*number);
    } else if (names_input(text) || !names_input(parsed.path)) {
      return {text};
    } else {
      throw UsageError(fmt::format("{}: {} after the file's name is no {}; hex needs 0x", option,
                                   in_quotes(suffix), most == 1 ? "address" : "FROM or FROM-TO"));
    }
  }
  return parsed;
}

}  // namespace

std::vector<std::string> with_ptxed_options_renamed(std::vector<std::string> words) {
  constexpr std::string_view filter = "--filter:", cpu = "--cpu=";
  for (std::size_t at = 0; at < words.size() && words[at] != "--"; ++at) {
    std::string& word = words[at];
    if (word.starts_with(filter)) {
      word[filter.size() - 1] = '-';
    } else if (word.starts_with(cpu) && is_cpu_model(word.substr(cpu.size()))) {
      word.replace(0, cpu.size(), "--cpu-model=");
    } else if ((word == "--cpu" || word == "-C") && at + 1 < words.size() &&
               is_cpu_model(words[at + 1])) {
      word = "--cpu-model";
    }
  }
  return words;
}

std::uint64_t parse_c_number(const std::string& option, std::string_view text, std::uint64_t most) {
  const auto number = c_number(text);
  if (number && *number <= most) return *number;
  throw UsageError(
      fmt::format("{}: {} is no number from 0 to {}; hex needs 0x", option, in_quotes(text), most));
}

pt_cpu parse_cpu_model(const std::string& text) {
  if (text == "none") return {};
  if (text == "auto") return own_pt_config().cpu;
  std::vector<std::string> parts = split(text, '/');
  if (parts.size() == 2) parts.emplace_back("0");
  if (parts.size() != 3) {
    throw UsageError("--cpu: " + in_quotes(text) + " is not none, auto or FAMILY/MODEL[/STEPPING]");
  }
  return {pcv_intel, static_cast<std::uint16_t>(parse_c_number("--cpu", parts[0], UINT16_MAX)),
          static_cast<std::uint8_t>(parse_c_number("--cpu", parts[1], UINT8_MAX)),
          static_cast<std::uint8_t>(parse_c_number("--cpu", parts[2], UINT8_MAX))};
}

FileRange parse_file_range(const std::string& option, const std::string& text) {
  const auto [path, numbers] = take_suffix(option, text, 2);
  if (numbers.empty()) return {path};
  if (numbers.size() == 1) return {path, numbers[0]};
  if (numbers[1] <= numbers[0]) {
    throw UsageError(option + ": the range in " + in_quotes(text) + " is empty");
  }
  return {path, numbers[0], numbers[1]};
}

FileAtBase parse_file_at_base(const std::string& option, const std::string& text) {
  const auto [path, numbers] = take_suffix(option, text, 1);
  if (numbers.empty()) return {path};
  return {path, Address{numbers[0]}};
}

}  // namespace ptsb::cli
