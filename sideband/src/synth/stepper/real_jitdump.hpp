// Makes a real program's jitdump fit its synthetic recording.
#pragma once

#include <functional>
#include <string_view>

#include "sideband/synth/options.hpp"

namespace ptsb::synth {

// Whether the path ends in /jit-PID.dump.
bool names_jitdump(std::string_view path);

// A function that a jitdump loads at an address, or moves there.
struct LoggedCode {
  Time time{};
  Address address{};
  Code code{};
};

struct JitdumpTranslation {
  pevent::TimeConv clock;
  // The story's time for a record with this timestamp, which ends at this offset.
  std::function<Time(std::uint64_t timestamp, std::uint64_t end)> time;
  std::function<std::uint32_t(std::uint32_t real)> id;
};

// Gives each record the story's TSC and ids, and returns the code in time order. What follows a
// damaged record stays as it is.
std::vector<LoggedCode> translate_jitdump(Code& dump, const JitdumpTranslation& translation);

}  // namespace ptsb::synth
