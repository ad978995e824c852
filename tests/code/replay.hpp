// Saves a story's recording, and decodes it again.
#pragma once

#include <map>
#include <set>

#include "machine.hpp"
#include "sideband/synth.hpp"

namespace ptsb::test {

// Each thread's addresses as text, so that a failure shows them.
std::string flows_text(const std::map<Tid, std::vector<std::uint64_t>>& flows);

struct Replayed {
  std::map<Tid, std::vector<std::uint64_t>> sure, doubtful;
  std::set<std::string> gaps;  // "CAUSE FILE"
  std::vector<std::string> warnings;
};

struct Replay : Machine {
  // Saves the recording beside the sysroot.
  void record(synth::Story& story);
  // Both walkers must agree.
  Replayed decode() const;
  // What ran, or the part of it at these addresses.
  std::string truth(const std::function<bool(std::uint64_t)>& wanted = {}) const;
  // The flow is the story's, with no gap or doubt. So is that of a pack, with no options.
  void expect_exact() const;
  // Runs `ptsb COMMAND` on the recording, with the options that `search` stands for.
  Outcome run(const std::string& command) const;

  synth::Output output;
};

// Every way of buffering with every kind of timestamps, each with a name.
std::vector<std::pair<std::string, synth::Options>> timed_modes(bool per_thread,
                                                                bool kernel = false);

inline std::string text_of(const synth::Code& code) { return {code.begin(), code.end()}; }
inline synth::Code code_of(const std::string& bytes) { return {bytes.begin(), bytes.end()}; }

}  // namespace ptsb::test
