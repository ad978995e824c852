#include "support/lines.hpp"

#include <algorithm>
#include <charconv>

namespace pevent::support {
namespace {

std::string_view take_until(std::string_view& text, std::size_t end) {
  const std::string_view taken = text.substr(0, end);
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

}  // namespace

std::string_view take_line(std::string_view& text) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  // A name can hold a CR, so a CR alone ends a line only in a text that does not end with LF.
  std::size_t end = text.ends_with('\n') ? text.find('\n') : text.find_first_of("\r\n");
  if (end < text.size() && text.substr(end, 2) == "\r\n") ++end;
  std::string_view line = take_until(text, end);
  if (line.starts_with(byte_order_mark)) line.remove_prefix(byte_order_mark.size());
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

std::string_view take_word(std::string_view& text) {
  const auto is_blank = [](char c) { return c <= ' ' && (c == ' ' || c == '\t' || c == '\r'); };
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  return take_until(text,
                    static_cast<std::size_t>(std::ranges::find_if(text, is_blank) - text.begin()));
}

std::optional<std::uint64_t> parse_hex(std::string_view word) {
  if (word.starts_with("0x")) word.remove_prefix(2);
  std::uint64_t value = 0;
  const auto result = std::from_chars(word.data(), word.data() + word.size(), value, 16);
  if (result.ec != std::errc() || result.ptr != word.data() + word.size()) return {};
  return value;
}

}  // namespace pevent::support
