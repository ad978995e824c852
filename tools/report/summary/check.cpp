#include "report/summary/check.hpp"

#include <algorithm>

#include "report/summary/remedies.hpp"
#include "sideband/symbols.hpp"

namespace ptsb::report {
namespace {

// Gaps are counted by path, but each build that was wanted at that path is a file to fetch.
std::vector<Finding::Case> cases_of(const Completeness::Gaps& gaps,
                                    const std::vector<MissingCode>& all_missing) {
  const Gap& first = gaps.first;
  std::vector<Finding::Case> cases{{first.file, {}, first.detail, gaps.count}};
  std::map<std::string, std::string> details;  // by build id
  for (auto at = std::ranges::lower_bound(all_missing, first.file, {}, &MissingCode::file);
       at != all_missing.end() && at->file == first.file; ++at) {
    const MissingCode& missing = *at;
    if (missing.cause != first.cause || missing.build_id.empty()) continue;
    details.try_emplace(missing.build_id, missing.detail);
    if (missing.detail == first.detail) cases.front().build_id = missing.build_id;
  }
  for (const auto& [id, detail] : details) {
    if (id != cases.front().build_id) cases.push_back({first.file, id, detail});
  }
  return cases;
}

void add_gaps(std::vector<Finding>& problems, const Recording& recording,
              const Completeness& result, const std::vector<MissingCode>& missing) {
  for (const auto& entry : result.gaps) {
    const GapCause cause = entry.second.first.cause;
    if (!is_loss(cause)) continue;
    if (problems.empty() || problems.back().cause != name(cause)) {
      problems.push_back({std::string(name(cause)), std::string(meaning(cause)),
                          std::string(remedy_in(recording, cause))});
    }
    for (Finding::Case& one : cases_of(entry.second, missing)) {
      problems.back().cases.push_back(std::move(one));
    }
  }
}

Finding damage_finding(std::span<const pevent::Error> damage) {
  Finding finding{"damaged_file", "Part of the recording could not be read.",
                  "Copy it again from where it was made. If perf was killed or the disk was full, "
                  "record again, and stop perf with Ctrl-C."};
  for (const pevent::Error& error : damage) finding.cases.push_back({.detail = error.message()});
  return finding;
}

}  // namespace

Checkup check(const Recording& recording, const Flow& flow) {
  const Completeness& result = flow.completeness();
  const CodeNeeded code = flow.code_needed();
  Checkup checkup{.instructions = result.instructions, .code = code.found};
  // Patched kernel text comes from the recording itself, so there is no file to list.
  std::erase_if(checkup.code, [](const CodeSource& source) {
    return source.sysroot_path.empty() && source.proof == Proof::snapshot;
  });
  const Symbols symbols(recording);
  for (const CodeSource& source : checkup.code) {
    if (symbols.read_debug_info(*source.file)) checkup.with_lines.insert(source.file);
  }
  checkup.warnings = recording.warnings();

  if (!result.damage.empty()) checkup.problems.push_back(damage_finding(result.damage));
  add_gaps(checkup.problems, recording, result, code.missing);
  for (const auto& [doubt, instructions] : result.doubts) {
    checkup.problems.push_back({"uncertain_" + std::string(name(doubt)),
                                std::string(meaning(doubt)),
                                std::string(remedy_for(doubt)),
                                {{.instructions = instructions}}});
  }

  const auto unverified = [](const CodeSource& source) {
    return source.proof == Proof::unverified;
  };
  if (std::ranges::any_of(checkup.code, unverified)) {
    checkup.advice.push_back(
        {"unverified_files",
         "The recording has no build id for the files marked unverified, so nothing proves that "
         "they are the ones that ran.",
         recording.file() != nullptr
             ? "Record with --buildid-mmap, and link programs with --build-id."
             : "Give --sysroot a copy of the files as they were when the trace was made."});
  }
  if (const pevent::Reader* file = recording.file()) {
    for (Finding& advice : recording_advice(*file)) {
      checkup.advice.push_back(std::move(advice));
    }
  }
  return checkup;
}

}  // namespace ptsb::report
