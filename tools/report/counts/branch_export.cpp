// The export for BOLT and for llvm-profgen.
#include <fmt/core.h>

#include <algorithm>

#include "report/counts/branch_profile.hpp"
#include "report/counts/count_exports.hpp"
#include "report/counts/recorded_binary.hpp"
#include "report/system_code.hpp"
#include "report/text.hpp"

namespace ptsb::report {
namespace {

std::string never_ran(const Binary& binary, const std::vector<const CodeFile*>& files) {
  std::set<std::string> others;
  for (const CodeFile* file : files) {
    if (!is_system_library(file) && !binary.is_same_build(*file)) others.insert(file->name);
  }
  const std::string id = binary.build_id();
  return fmt::format("no code of {}{} ran in the trace{}", escape(binary.path()),
                     id.empty() ? "" : " (build id " + id + ')',
                     others.empty() ? "" : "; it is not the same build as " + some_names(others));
}

// What the optimizer needs of the binary. Empty if it has that.
std::string lack_of(const Binary& binary, Optimizer optimizer) {
  const std::vector<Binary::Section> sections = binary.sections();
  const auto has = [&](std::string_view name) {
    return std::ranges::count(sections, name, &Binary::Section::name) != 0;
  };
  if (optimizer == Optimizer::llvm) {
    return has(".debug_line") || has(".zdebug_line") || has(".gnu_debuglink")
               ? ""
               : "has no debug information, which llvm-profgen needs; build it with -g";
  }
  if (!has(".symtab")) return "is stripped, and BOLT needs its symbols";
  return has(".rela.text") ? ""
                           : "has no relocations, so BOLT cannot move its functions; link it "
                             "with -Wl,--emit-relocs";
}

}  // namespace

CountExport export_branches(const CountedFlow& counted, const Binary& binary, Optimizer optimizer) {
  CountExport result;
  const std::vector<const CodeFile*> files = files_needed(counted);
  const RecordedBinary recorded = find_recorded(counted, files, binary);
  FileCounts counts;
  for (auto& entry : count_by_file(counted.counts, Symbols(counted.recording), recorded.files)) {
    counts.add(std::move(entry.second));
  }
  if (counts.exits.empty()) {
    result.failure = !recorded.problem.empty() ? recorded.problem
                     : counts.uncertain != 0
                         ? "all flow in " + escape(binary.path()) + " is uncertain"
                         : never_ran(binary, files);
    return result;
  }

  const BranchProfile profile = branch_profile(binary, counts);
  result.text = optimizer == Optimizer::bolt ? bolt_text(profile) : profgen_text(profile);
  if (const std::string lack = lack_of(binary, optimizer); !lack.empty()) {
    result.remarks.push_back(escape(binary.path()) + ' ' + lack);
  }
  if (counts.uncertain != 0) {
    result.remarks.push_back("the profile leaves out " +
                             report::counted(counts.uncertain, "uncertain instruction"));
  }
  if (!counted.flow.completeness().is_complete()) {
    result.remarks.emplace_back("each count is a lower bound, since flow is missing or uncertain");
  }
  return result;
}

}  // namespace ptsb::report
