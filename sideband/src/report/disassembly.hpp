// Instructions as text.
#pragma once

#include <string>

#include "sideband/items.hpp"

namespace ptsb::report {

// Of the instruction that `code` starts with; 0 if there is none.
std::size_t instruction_size(Bytes code, Mode mode);

// In Intel's syntax, with the targets of branches as addresses.
std::string disassemble(Bytes instruction, Address address, Mode mode);

}  // namespace ptsb::report
