// The result of `ptsb check`: whether a recording can be decoded here, and what to do about each
// problem.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "pevent/reader.hpp"
#include "sideband/flow.hpp"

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
  std::vector<CodeSource> code;
  std::set<const CodeFile*> with_lines;  // those of `code` that have source lines
  std::vector<Finding> problems;         // none if the flow is complete
  std::vector<Finding> advice;           // what would make another recording better
  std::vector<std::string> warnings;
};

std::string_view remedy_for(Doubt doubt);

// `flow` has decoded the whole recording. The result points into the recording.
Checkup check(const Recording& recording, const Flow& flow);
// Which options of `perf record` would have made a better recording.
std::vector<Finding> recording_advice(const pevent::Reader& reader);

std::string check_text(const Checkup& checkup);
std::string check_json(const Checkup& checkup);

}  // namespace ptsb::report
