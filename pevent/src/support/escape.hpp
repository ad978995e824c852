// Makes bytes from a recording safe to show.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "pevent/types.hpp"

namespace pevent::support {

// Keeps printable UTF-8. Control characters, line breaks, text-direction marks and invalid bytes
// become \xNN, and a backslash is doubled, so the result is one line and names stay distinct.
void append_escaped(std::string& out, std::string_view text);
std::string escape(std::string_view text);

// Replaces only what is not UTF-8, with \xNN.
void append_utf8(std::string& out, std::string_view text);

// Two lower-case digits a byte, as build ids are written.
void append_hex(std::string& out, Bytes bytes);
std::string hex(Bytes bytes);
// "0x1f".
std::string hex(std::uint64_t number);

}  // namespace pevent::support
