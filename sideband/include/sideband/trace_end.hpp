// What each thread was doing when its trace ended.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "sideband/call_stacks.hpp"
#include "sideband/flow.hpp"

namespace ptsb {

// An instruction or a call near the end; or a gap among them.
struct Step {
  Time time{};
  Cpu cpu = no_cpu;
  Doubt doubt = Doubt::none;
  CodePoint at;                     // the instruction; for a call, the one that made it
  std::vector<std::uint8_t> bytes;  // of an instruction
  Mode mode = Mode::bits64;
  const Function* callee = nullptr;  // of a call
  Frame::Kind kind = Frame::Kind::call;
  std::ptrdiff_t depth = 0;  // of the callee; only differences mean anything
  std::shared_ptr<const Gap> gap;
};

// An interrupt whose signal handler the thread never left.
struct HandledFault {
  Time time{};
  const Function* handler = nullptr;
  std::size_t frames = 0;  // of ThreadEnd::stack, those that were there before the handler
  // These are as in a ThreadEnd that had stopped there.
  Ending ending = Ending::none;
  Address next{};
  bool next_unmapped = false;
  std::optional<Step> stopped_before;
};

struct ThreadEnd {
  Place place;                     // of the thread's last run or gap
  std::vector<Frame> stack;        // outermost first
  std::vector<Step> calls;         // oldest first
  std::vector<Step> instructions;  // oldest first

  // About the last instruction.
  Ending ending = Ending::none;
  Doubt doubt = Doubt::none;
  std::optional<Address> next;  // where it led, if the trace says
  bool next_unmapped = false;   // no code is mapped there
  // The instruction there, if a fault or an interrupt kept it from running. The stack is at it.
  std::optional<Step> stopped_before;
  std::optional<Gap> gap;  // that follows it

  bool reaches_entry = false;  // the outermost frame is the program's entry point, or the start of
                               // a thread or coroutine
  bool skipped_start = false;  // earlier trace was not decoded, and may hold outer frames

  // The functions of an `uncounted_cycle` that it never left, and whether each round makes a call.
  std::vector<const Function*> cycle;
  bool cycle_recurses = false;

  std::optional<HandledFault> fault;  // the first, if there are several
  std::optional<std::uint32_t>
      system_call;  // the x86-64 number of its last one, if it ended in that and the code says
  // From the records; 0 if they have no times.
  std::optional<Time> left_cpu, exited;
  bool reaches_exit = false;  // it ran no more code between the end of its trace and its exit
  // From a core file, if that was written for this thread.
  int signal = 0;
  std::optional<Address> fault_address;
};

struct EndOptions {
  FlowOptions flow;          // without last_bytes, only the ends of a large recording are decoded
  std::size_t steps = 20;    // how many calls and instructions to keep
  bool whole_trace = false;  // decode all of a large recording too
  std::function<void(const Item&, const Flow&)> observe;  // sees all that is decoded
  std::function<void(const Flow&)> finished;              // sees the flow after its last item
  StackOptions stacks{};
  // If set, each thread ends at its last call of such a function, and one that calls none is left
  // out. All of the trace is decoded.
  std::function<bool(const Function&)> at{};
};

// The thread that ran last comes last. The result points into `recording` and `symbols`.
PTSB_EXPORT std::vector<ThreadEnd> trace_ends(const Recording& recording, const Symbols& symbols,
                                              const EndOptions& options = {});

}  // namespace ptsb
