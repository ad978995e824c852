// Small programs that several stories run.
#pragma once

#include "decoded.hpp"

namespace ptsb::test {

using synth::hex;
using synth::Loss;
using synth::Story;
using synth::Timing;

// Each round is a branch, a no-op that T skips, and a system call; then a jump back.
inline constexpr std::string_view rounds = "7401 90 0f05 ebf9";
// Any trace of `rounds` fits this one too, with other addresses.
inline constexpr std::string_view look_alike = "90 7400 0f05 ebf9";
// Loops while it is given T.
inline constexpr std::string_view spinner = "90 75fd 0f05 ebf9";
// Jumps through a register to one of three system calls, at 1002, 1007 and 100c.
inline constexpr std::string_view three_calls = "ffe0 90 0f05 ebf9 90 0f05 ebf4 90 0f05 ebef";
// Calls through a register, then makes a system call.
inline constexpr std::string_view plugin_host = "ffd0 0f05 ebfa";

inline constexpr std::uint64_t kernel_start = 0xffff'ffff'8100'0000;

// A story whose thread 100 is about to run `code` at 0x1000.
struct Launched {
  explicit Launched(std::string_view code, const synth::Options& options = {})
      : story(options), thread(story.launches(100, "a").maps(0x1000, "/a", hex(code))) {}

  Story story;
  synth::Thread thread;
};

inline std::string turns(std::size_t count) { return std::string(count, 'T') + 'N'; }

}  // namespace ptsb::test
