// Takes apart the text files that Linux writes, also after an editor has saved them.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace pevent::support {

// Removes the first line, and returns it without its byte order mark or its LF, CRLF or CR.
std::string_view take_line(std::string_view& text);
// Removes and returns the first word after any blanks.
std::string_view take_word(std::string_view& text);
// With or without "0x".
std::optional<std::uint64_t> parse_hex(std::string_view word);

}  // namespace pevent::support
