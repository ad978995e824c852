// The framing and the encodings of gdb's remote protocol.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace ptsb::report::gdb {

inline constexpr std::size_t longest_packet = 0x10000;

// One end of a connection. It takes any bytes, in pieces of any size.
class Connection {
 public:
  // Gives the reply to a packet, or nothing if gdb expects none.
  using Answer = std::function<std::optional<std::string>(std::string_view)>;

  explicit Connection(Answer answer) : answer_(std::move(answer)) {}

  // Returns the bytes to send.
  std::string receive(std::string_view bytes);

 private:
  enum class State : std::uint8_t { between, data, checksum };

  std::string finish_packet();

  Answer answer_;
  State state_ = State::between;
  std::string data_, checksum_, last_sent_;
  bool acknowledges_ = true;
};

// Nothing unless all of the text is hex.
std::optional<std::uint64_t> hex_number(std::string_view text);
std::optional<std::string> from_hex(std::string_view text);
std::string to_hex(std::string_view bytes);
// For an attribute's value. What is not printable is first escaped, as in all of ptsb's text.
std::string xml_text(std::string_view untrusted);

}  // namespace ptsb::report::gdb
