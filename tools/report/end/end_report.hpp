// The text and JSON of `ptsb last`.
#pragma once

#include "report/text.hpp"
#include "sideband/trace_end.hpp"

namespace ptsb::report {

std::string end_text(const ThreadEnd& end, const Symbols& symbols, const Palette& palette);
// One line.
std::string end_json(const ThreadEnd& end, const Symbols& symbols);

}  // namespace ptsb::report
