// Random stories: threads that migrate, fork, exec, replace code, take signals and recurse.
//
//   const synth::Output output = random_story(seed, random_options(seed));
//   ... decode output.save(folder), and compare with output.flows() ...
#pragma once

#include "sideband/synth.hpp"

namespace ptsb::test {

// What a story may hold.
struct Ingredients {
  std::uint64_t turns = 60;  // in each, one thread runs a little and then does something
  bool processes = true;     // fork, vfork, exec, exit and the reuse of pids
  bool replaced_code = true;
  bool signals = true;
  bool bits32 = true;
  bool rare_packets = true;   // PTWRITE, transactions, power events and changes of frequency
  bool losses = false;        // overflow and truncated trace
  bool lost_records = false;  // in place of those, a full sideband buffer
};

// Any mode, timing and form; with or without snapshots, return compression and the kernel.
synth::Options random_options(std::uint64_t seed);
// For failure messages.
std::string describe(const synth::Options& options);

synth::Output random_story(std::uint64_t seed, const synth::Options& options,
                           const Ingredients& ingredients = {});

}  // namespace ptsb::test
