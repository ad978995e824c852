#include "report/summary/check.hpp"

#include <algorithm>

#include "code/build_id.hpp"
#include "recording/parts.hpp"

namespace ptsb::report {
namespace {

// The tally merges the gaps of a path; each of its builds is a file to fetch.
std::vector<Finding::Case> cases_of(const Tally::GapCount& gaps,
                                    const std::vector<const code::Missing*>& misses) {
  const Gap& first = gaps.first;
  std::vector<Finding::Case> cases{{first.file, {}, first.detail, gaps.count}};
  std::map<std::string, const code::Missing*> by_build;
  const auto sorts_before = [&](const code::Missing* miss) { return miss->file < first.file; };
  for (auto at = std::partition_point(misses.begin(), misses.end(), sorts_before);
       at != misses.end() && (*at)->file == first.file; ++at) {
    const code::Missing* miss = *at;
    if (miss->cause != first.cause || miss->build_id.empty()) continue;
    by_build.try_emplace(code::to_hex(miss->build_id), miss);
    if (miss->detail == first.detail) cases.front().build_id = code::to_hex(miss->build_id);
  }
  for (const auto& [id, miss] : by_build) {
    if (id != cases.front().build_id) cases.push_back({first.file, id, miss->detail});
  }
  return cases;
}

void add_gaps(std::vector<Finding>& problems, const Tally& tally, const code::CodeFinder& finder) {
  const std::vector<const code::Missing*> misses = finder.misses();
  for (const auto& entry : tally.gaps()) {
    const GapCause cause = entry.first.first;
    if (cause == GapCause::snapshot_edge) continue;
    if (problems.empty() || problems.back().cause != name(cause)) {
      problems.push_back(
          {std::string(name(cause)), std::string(meaning(cause)), std::string(remedy(cause))});
    }
    for (Finding::Case& one : cases_of(entry.second, misses)) {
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

Checkup check(const Recording& recording, const Tally& tally) {
  const Recording::Parts& parts = recording.parts();
  Checkup checkup{.instructions = tally.instructions(),
                  .code = parts.code.uses(),
                  .warnings = recording.warnings()};
  // Patched kernel text comes from the recording itself.
  std::erase_if(checkup.code, [](const code::Use* use) {
    return use->sysroot_path.empty() && use->proof == code::Proof::snapshot;
  });

  if (!recording.damage().empty()) checkup.problems.push_back(damage_finding(recording.damage()));
  add_gaps(checkup.problems, tally, parts.code);
  for (const auto& [doubt, instructions] : tally.doubts()) {
    checkup.problems.push_back({"uncertain_" + std::string(name(doubt)),
                                std::string(meaning(doubt)),
                                std::string(remedy_for(doubt)),
                                {{.instructions = instructions}}});
  }

  const auto unverified = [](const code::Use* use) {
    return use->proof == code::Proof::unverified;
  };
  if (std::ranges::any_of(checkup.code, unverified)) {
    checkup.advice.push_back(
        {"unverified_files",
         "The recording has no build id for the files marked unverified, so nothing proves that "
         "they are the ones that ran.",
         "Record with --buildid-mmap, and link programs with --build-id."});
  }
  if (parts.reader) {
    for (Finding& advice : recording_advice(*parts.reader)) {
      checkup.advice.push_back(std::move(advice));
    }
  }
  return checkup;
}

}  // namespace ptsb::report
