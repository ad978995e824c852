// Instructions as text, and what they can do.
#pragma once

#include <string>

#include "sideband/items.hpp"

namespace ptsb::report {

// In Intel's syntax, with the targets of branches as addresses. An instruction that Zydis does not
// know is given as its bytes, such as "(bytes 0f 01 c6)".
std::string disassemble(Bytes instruction, Address address, Mode mode);

// Of the first instruction in `code`, unless Zydis does not know it.
std::optional<std::size_t> length_of_first(Bytes code, Mode mode);

// How an instruction can raise a signal.
struct FaultRisk {
  bool is_possible = false;
  bool is_certain = false;
  int signal = 0;  // if it can be only one
};
FaultRisk fault_risk_of(Bytes instruction, Mode mode);

}  // namespace ptsb::report
