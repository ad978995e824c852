// Coverage as a tracefile for lcov and genhtml.
#pragma once

#include <string>

#include "report/counts/coverage.hpp"

namespace ptsb::report {

// `path` must have no line break.
std::string lcov_record(const std::string& path, const SourceCoverage& source);

}  // namespace ptsb::report
