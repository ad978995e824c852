// Records a real program by single-stepping it with ptrace, as `ptsb synth` does.
#pragma once

#include "sideband/synth.hpp"

namespace ptsb::synth {

// Paths that start with `from` are recorded with `to` instead; if `to` is empty, not at all.
struct Renaming {
  std::string from, to;
};

struct Stepping {
  std::vector<std::string> command;
  std::vector<Renaming> renamings;
  std::optional<std::uint64_t> max_instructions;
  // No address randomization, ids counted from 1000, and no time for sleeping or blocking.
  bool repeatable = false;
  // Called after each step, and when a signal interrupts a wait. False ends the run.
  std::function<bool(std::uint64_t instructions)> go_on;
};

struct Stepped {
  std::uint64_t instructions = 0;
  std::uint64_t threads = 0;
  std::optional<int> wait_status;           // of the command, if it ended by itself
  bool cut_short = false;                   // by max_instructions or go_on
  std::uint64_t fileless_instructions = 0;  // a decoder cannot find their code
  std::uint64_t unexplained_jumps = 0;      // recorded as interrupts
};

// Adds what the command does to `story`, which was made with `options`; call its finish() next.
// No process of the command is left afterwards, even if this throws.
PEVENT_EXPORT Stepped step_command(const Stepping& stepping, const Options& options, Story& story);

}  // namespace ptsb::synth
