// Why a step cannot happen. The step that catches it adds its own name.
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
