// Opens an input that may be a file, a stream or standard input.
#pragma once

#include <string>

#include "support/mapped_file.hpp"

namespace pevent {

enum class Content : std::uint8_t { recording, bare_records, bare_trace };

// "standard input" for "-".
std::string input_name(const std::string& path);

// Maps a file; standard input and other streams go through a temporary file. A stream that does not
// start as `content` does is read no further.
Result<support::MappedFile> map_input(const std::string& path, Content content);

}  // namespace pevent
