// Thrown when a step of a story cannot happen. Machine::step() adds which step it was.
#pragma once

#include <stdexcept>
#include <string>

#include "pevent/types.hpp"
#include "support/escape.hpp"

namespace ptsb::synth {

class Impossible : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline std::string to_text(pevent::Address address) { return pevent::support::hex(raw(address)); }

}  // namespace ptsb::synth
