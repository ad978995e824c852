// What the commands that work on records say about a flawed recording.
#pragma once

#include <cstdio>

#include "command.hpp"
#include "pevent/reader.hpp"

namespace ptsb::cli {

// Says on standard error what is wrong with the input. `more` is what the command itself found.
inline Status report_problems(const pevent::Reader& reader,
                              const std::vector<pevent::Error>& more) {
  for (const auto* errors : {&reader.remarks(), &reader.damage(), &more}) {
    for (const pevent::Error& error : *errors)
      std::fprintf(stderr, "ptsb: %s\n", error.message().c_str());
  }
  return reader.damage().empty() && more.empty() ? Status::complete : Status::incomplete;
}

// The first of `count` records that could not be parsed stands for them all.
inline pevent::Error and_others(pevent::Error first, std::uint64_t count) {
  if (count > 1) first.cause += "; " + std::to_string(count - 1) + " more cannot be read either";
  return first;
}

}  // namespace ptsb::cli
