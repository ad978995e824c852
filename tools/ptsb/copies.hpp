// Tells the user what a folder that is made to be sent has taken from this machine.
#pragma once

#include <string>

#include "messages.hpp"
#include "pack/copies.hpp"

namespace ptsb::cli {

inline void list_copies(const report::Copies& copies) {
  for (const std::string& source : copies.copied) say("copied " + source);
  for (const std::string& refusal : copies.refusals) say(refusal);
}

}  // namespace ptsb::cli
