// Reads the truth into the same streams as a listing.
#pragma once

#include <istream>
#include <map>
#include <vector>

#include "../truth_format.hpp"

namespace ptsb::vm {

using Truth = std::map<std::uint32_t, std::vector<Step>>;  // by CPU, or by thread

// Throws std::runtime_error if it is cut short or empty. Any listing would fit an empty one.
Truth read_truth(std::istream& blocks, bool by_cpu);

}  // namespace ptsb::vm
