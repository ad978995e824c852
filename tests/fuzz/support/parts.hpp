// One fuzzer input that holds several things. A mark divides them, so that each can change its
// size.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "pevent/types.hpp"

namespace ptsb::test {

std::string join_parts(const std::vector<std::string_view>& parts);
std::vector<std::string_view> split_parts(pevent::Bytes input);

// The first part of an input to `walkers`. The program, the library and the trace follow.
struct WalkerSettings {
  std::uint8_t cpu_model = 0, nominal_ratio = 0, mtc_period = 0, tsc_per_crystal_tick = 0;
  std::uint8_t bits = 64;
};

// The start of an input to `scanner`. The trace follows.
struct ScannerSettings {
  std::uint8_t cpu_model = 0, nominal_ratio = 0, mtc_period = 0, tsc_per_crystal_tick = 0;
  std::uint8_t cut = 0;  // a segment must end this many bytes into the trace, unless it is 0
};

}  // namespace ptsb::test
