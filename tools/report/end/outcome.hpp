// What became of each thread, in a sentence.
#pragma once

#include "report/calls/stack_text.hpp"
#include "sideband/trace_end.hpp"

namespace ptsb::report {

struct Outcome {
  // From the least to the most telling.
  enum class State : std::uint8_t {
    unknown,
    exited,
    waiting,
    running,
    called,     // with EndOptions::at
    stopped,    // by a fault or an interrupt, and it never went on
    signalled,  // it raised a signal, or a core file names one
    crashed,
  };

  const ThreadEnd* end = nullptr;
  State state = State::unknown;
  std::string words;  // follows "Thread 12 (name) "
  int signal = 0;     // the one that began it, if that is known
  bool waits_for_lock = false;
  bool is_bystander = false;  // it is idle, or another thread made its process exit
};

std::string_view name(Outcome::State state);
std::string signal_name(int signal);

// In the order of `ends`.
std::vector<Outcome> outcomes_of(std::span<const ThreadEnd> ends, const StackWriter& writer);
Outcome outcome_at_call(const ThreadEnd& end, const StackWriter& writer);
// The one that a reader should see first. `all` is not empty.
const Outcome& leading(std::span<const Outcome> all);

// "returned to 0x41, where no code is mapped"
std::string unmapped_words(Ending ending, Address next);
// "`ud2` at 0x401000"
std::string instruction_words(const Step& step);

// These are in end_text.cpp and end_json.cpp.
std::string end_text(const Outcome& outcome, const StackWriter& writer);
std::string end_json(const Outcome& outcome, bool leads, const StackWriter& writer);

}  // namespace ptsb::report
