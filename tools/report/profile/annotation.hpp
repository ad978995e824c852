// A function's source and instructions, with how often each ran.
#pragma once

#include "report/calls/stack_views.hpp"

namespace ptsb::report {

// `functions` are each a FunctionPattern.
std::unique_ptr<StackView> make_annotation(const Symbols& symbols,
                                           const std::vector<std::string>& functions,
                                           const Naming& naming, bool json, Write write);

}  // namespace ptsb::report
