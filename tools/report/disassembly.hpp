// Instructions as text.
#pragma once

#include <string>

#include "sideband/items.hpp"

namespace ptsb::report {

// In Intel's syntax, with the targets of branches as addresses. An instruction that Zydis does not
// know is given as its bytes, such as "(bytes 0f 01 c6)".
std::string disassemble(Bytes instruction, Address address, Mode mode);

}  // namespace ptsb::report
