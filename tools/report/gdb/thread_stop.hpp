// Where a thread stands at the end of its trace, and what is known of its registers there.
#pragma once

#include "sideband/process_image.hpp"
#include "sideband/trace_end.hpp"

namespace ptsb::report::gdb {

// Stands in a stack for the frames that a gap hides.
inline constexpr Address hidden_frames{UINT64_MAX};

// The innermost user instruction of a stack whose code is known, or null.
const CodePoint* innermost_point(std::span<const Frame> stack);
// The address after the instruction.
Address after(const CodePoint& instruction, Mode mode);
// For each caller of innermost_point(), from the inside out.
std::vector<Address> return_addresses(std::span<const Frame> stack, Mode mode);

struct ThreadStop {
  // `end` must have an innermost_point().
  ThreadStop(const ThreadEnd& end, const ProcessImage& image, Mode mode);

  CodePoint instruction;  // that faulted, or else the last one
  Address pc{};
  // The reply to `g`.
  std::string registers;
  // Whether the core file shows this thread just where its trace ends. If not, the core's data is
  // of another time.
  bool is_in_core = false;
};

}  // namespace ptsb::report::gdb
