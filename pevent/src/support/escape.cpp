#include "support/escape.hpp"

#include <rapidjson/encodings.h>
#include <rapidjson/memorystream.h>

#include <charconv>

namespace pevent::support {
namespace {

bool printable(unsigned code) {
  const auto within = [code](unsigned first, unsigned last) {
    return code >= first && code <= last;
  };
  return !(code < 0x20 || within(0x7f, 0x9f) || within(0x200e, 0x200f) || within(0x2028, 0x202e) ||
           within(0x2066, 0x2069));
}

void append_checked(std::string& out, std::string_view text, bool for_terminal) {
  while (!text.empty()) {
    std::size_t length = 0;
    while (length < text.size() && text[length] >= ' ' && text[length] <= '~' &&
           text[length] != '\\') {
      ++length;
    }
    if (length == 0) {
      rapidjson::MemoryStream stream(text.data(), text.size());
      unsigned code = 0;
      if (rapidjson::UTF8<>::Decode(stream, &code) && (!for_terminal || printable(code))) {
        length = stream.Tell();
        if (for_terminal && code == '\\') out += '\\';
      }
    }
    if (length == 0) {
      out += "\\x";
      append_hex(out, as_bytes(text.substr(0, 1)));
      text.remove_prefix(1);
    } else {
      out += text.substr(0, length);
      text.remove_prefix(length);
    }
  }
}

}  // namespace

void append_escaped(std::string& out, std::string_view text) { append_checked(out, text, true); }
void append_utf8(std::string& out, std::string_view text) { append_checked(out, text, false); }

std::string escape(std::string_view text) {
  std::string out;
  append_escaped(out, text);
  return out;
}

void append_hex(std::string& out, Bytes bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  out.resize(out.size() + 2 * bytes.size());
  char* at = out.data() + out.size() - 2 * bytes.size();
  for (const std::uint8_t byte : bytes) {
    *at++ = digits[byte >> 4];
    *at++ = digits[byte & 15];
  }
}

std::string hex(Bytes bytes) {
  std::string out;
  append_hex(out, bytes);
  return out;
}

std::string hex(std::uint64_t number) {
  char text[18] = "0x";
  return {text, std::to_chars(text + 2, text + sizeof text, number, 16).ptr};
}

}  // namespace pevent::support
