// expected.txt: a line of `TID HEXIP` for each instruction.
#pragma once

#include "sideband/synth/output.hpp"

namespace ptsb::synth {

inline constexpr const char* expected_name = "/expected.txt";

void append_expected(std::string& text, std::span<const Executed> flow);

}  // namespace ptsb::synth
