// Lists what a folder that is made to be sent has taken from this machine.
#pragma once

#include <string>
#include <vector>

#include "sideband/pack.hpp"

namespace ptsb::report {

// One message for each copy and then for each refusal, sorted, and each once.
std::vector<std::string> copy_messages(const std::vector<Packed::Copy>& copies,
                                       const std::vector<Packed::Refusal>& refusals);

}  // namespace ptsb::report
