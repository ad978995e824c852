// Runs a real command one instruction at a time, and tells a story of what it does.
#pragma once

#include "sideband/synth.hpp"

namespace ptsb::synth {

// Paths that start with `from` are recorded with `to` in its place; with no `to`, not at all.
struct Renaming {
  std::string from, to;
};

struct Stepping {
  std::vector<std::string> command;
  std::vector<Renaming> renamings;
  std::optional<std::uint64_t> max_instructions;
  bool repeatable = false;  // no address randomization, and ids counted from 1000
  // Asked after every stop, and when a signal ends a wait. False ends the run.
  std::function<bool(std::uint64_t instructions)> go_on;
};

struct Stepped {
  std::uint64_t instructions = 0;
  std::uint64_t threads = 0;
  std::optional<int> wait_status;  // of the command, if it ended by itself
  bool cut_short = false;
  std::uint64_t fileless_instructions = 0;  // a decoder cannot find their code
  std::uint64_t unexplained_jumps = 0;      // told as interrupts
};

// No process of the command is left afterwards, whatever happens.
PEVENT_EXPORT Stepped step_command(const Stepping& stepping, const Options& options, Story& story);

}  // namespace ptsb::synth
