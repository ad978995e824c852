// `perf record -o - COMMAND > FILE 2>&1` mixes perf's messages, and all that the command prints,
// into the recording.
#pragma once

#include "pevent/types.hpp"

namespace pevent {

inline constexpr std::size_t longest_leading_text = 64 << 10;

// The size of the text that comes before a pipe's header; 0 if no such header follows.
std::size_t text_before_header(Bytes file);
// The size of the text that stands where a pipe's next record should; usually 0.
std::size_t text_before_record(Bytes rest, ByteOrder order);

}  // namespace pevent
