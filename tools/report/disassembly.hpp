// Instructions as text.
#pragma once

#include <string>

#include "sideband/items.hpp"

namespace ptsb::report {

// In Intel's syntax, with the targets of branches as addresses.
std::string disassemble(Bytes instruction, Address address, Mode mode);

}  // namespace ptsb::report
