// Says whether a recording can be decoded here, and what to do about each problem.
#pragma once

#include <string>
#include <vector>

#include "code/code_finder.hpp"
#include "pevent/reader.hpp"
#include "report/summary/tally.hpp"

namespace ptsb::report {

struct Finding {
  std::string cause;  // a stable identifier
  std::string meaning, remedy;

  // A file at fault, or the recording as a whole. All text is raw bytes.
  struct Case {
    std::string file, build_id, detail;
    std::uint64_t gaps = 0, instructions = 0;
  };
  std::vector<Case> cases{};
};

struct Checkup {
  std::uint64_t instructions = 0;
  std::vector<const code::Use*> code;
  std::vector<Finding> problems;  // none if the flow is complete
  std::vector<Finding> advice;    // what would make another recording better
  std::vector<std::string> warnings;
};

std::string_view remedy_for(Doubt doubt);

// `tally` has seen the recording's whole flow. The result points into the recording.
Checkup check(const Recording& recording, const Tally& tally);
// What the options of `perf record` cost this recording.
std::vector<Finding> recording_advice(const pevent::Reader& reader);

std::string check_text(const Checkup& checkup);
std::string check_json(const Checkup& checkup);

}  // namespace ptsb::report
