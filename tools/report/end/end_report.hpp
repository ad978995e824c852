// The text and JSON of `ptsb last`.
#pragma once

#include "report/calls/stack_text.hpp"
#include "sideband/trace_end.hpp"

namespace ptsb::report {

struct EndReportOptions {
  bool json = false;
  bool at_call = false;  // the ends were made with EndOptions::at
  Naming naming{};
  Palette palette{};
};

// As text: a headline, a line for each other thread, and then the details of each. As JSON: a line
// for each thread.
std::string end_report(std::span<const ThreadEnd> ends, const Symbols& symbols,
                       const EndReportOptions& options = {});

}  // namespace ptsb::report
