#include "report/gdb/packets.hpp"

#include <fmt/core.h>

#include <charconv>
#include <numeric>
#include <utility>

#include "support/escape.hpp"

namespace ptsb::report::gdb {
namespace {

std::uint8_t checksum_of(std::string_view data) {
  return static_cast<std::uint8_t>(std::accumulate(data.begin(), data.end(), 0U));
}

std::string framed(std::string_view reply) {
  std::string data;
  for (const char byte : reply) {
    const bool is_special = byte == '$' || byte == '#' || byte == '}' || byte == '*';
    if (is_special) data += '}';
    data += is_special ? static_cast<char>(byte ^ 0x20) : byte;
  }
  return fmt::format("${}#{:02x}", data, checksum_of(data));
}

}  // namespace

std::string Connection::receive(std::string_view bytes) {
  std::string out;
  bool has_repeated = false;
  for (const char byte : bytes) {
    if (byte == '$') {
      state_ = State::data;
      data_.clear();
      checksum_.clear();
    } else if (state_ == State::between) {
      if (byte == '-' && acknowledges_ && !std::exchange(has_repeated, true)) out += last_sent_;
    } else if (state_ == State::checksum) {
      checksum_ += byte;
      if (checksum_.size() == 2) out += finish_packet();
    } else if (byte == '#') {
      state_ = State::checksum;
    } else if (data_.size() <= longest_packet) {
      data_ += byte;
    }
  }
  return out;
}

std::string Connection::finish_packet() {
  state_ = State::between;
  const bool is_too_long = data_.size() > longest_packet;
  const bool is_intact = !is_too_long && hex_number(checksum_) == checksum_of(data_);
  if (!is_intact && !is_too_long && acknowledges_) return "-";
  const std::string acknowledgement = acknowledges_ ? "+" : "";
  std::optional<std::string> reply = "E01";
  if (is_intact && data_ == "QStartNoAckMode") {
    acknowledges_ = false;
    reply = "OK";
  } else if (is_intact) {
    reply = answer_(data_);
  }
  last_sent_ = reply ? framed(*reply) : "";
  return acknowledgement + last_sent_;
}

std::optional<std::uint64_t> hex_number(std::string_view text) {
  std::uint64_t number = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number, 16);
  return error == std::errc{} && stop == end ? std::optional(number) : std::nullopt;
}

std::optional<std::string> from_hex(std::string_view text) {
  std::string bytes;
  for (; !text.empty(); text.remove_prefix(2)) {
    const auto byte = hex_number(text.substr(0, 2));
    if (!byte || text.size() < 2) return {};
    bytes += static_cast<char>(*byte);
  }
  return bytes;
}

std::string to_hex(std::string_view bytes) {
  return pevent::support::hex({reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()});
}

std::string xml_text(std::string_view untrusted) {
  std::string escaped = pevent::support::escape(untrusted);
  // These two are UTF-8, but no characters of XML.
  for (const std::string_view forbidden : {"\xef\xbf\xbe", "\xef\xbf\xbf"}) {
    for (std::size_t at = 0; (at = escaped.find(forbidden, at)) != std::string::npos;)
      escaped.replace(at, forbidden.size(), "?");
  }
  std::string text;
  for (const char byte : escaped) {
    if (std::string_view("<>&\"'").find(byte) == std::string_view::npos) {
      text += byte;
    } else {
      text += fmt::format("&#{};", int{byte});
    }
  }
  return text;
}

}  // namespace ptsb::report::gdb
