// What each thread was doing when its trace ended.
#pragma once

#include <vector>

#include "sideband/call_stacks.hpp"
#include "sideband/flow.hpp"

namespace ptsb {

// An instruction or a call near the end; or a gap among them.
struct Step {
  Time time{};
  Cpu cpu = no_cpu;
  Doubt doubt = Doubt::none;
  CodePoint at;  // the instruction; for a call, the one that made it
  Mode mode = Mode::bits64;
  std::uint8_t size = 0;             // of an instruction, whose bytes are in `at.file`
  const Function* callee = nullptr;  // for a call
  Frame::Kind kind = Frame::Kind::call;
  std::size_t depth = 0;  // of the callee; only differences mean anything
  std::optional<Gap> gap;
};

struct ThreadEnd {
  Place place;                     // of the thread's last item
  std::vector<Frame> stack;        // outermost first
  std::vector<Step> calls;         // oldest first
  std::vector<Step> instructions;  // oldest first
  Ending ending = Ending::none;    // of the last instruction
  std::optional<Address> next;     // where that led, if the trace says
  bool skipped_start = false;      // earlier trace was not decoded, and may hold outer frames
};

struct EndOptions {
  FlowOptions flow;  // unless it sets last_bytes, the ends of a large recording are enough
  std::size_t steps = 20;
  bool whole_trace = false;
  std::function<void(const Item&, const Flow&)> observe;  // sees all that is decoded
};

// The thread that ran last comes last. The result points into `recording` and `symbols`.
PTSB_EXPORT std::vector<ThreadEnd> trace_ends(const Recording& recording, const Symbols& symbols,
                                              const EndOptions& options = {});

}  // namespace ptsb
