// The export for lcov.
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "report/counts/count_exports.hpp"
#include "report/counts/lcov.hpp"
#include "report/counts/recorded_binary.hpp"
#include "report/system_code.hpp"
#include "report/text.hpp"

namespace ptsb::report {
namespace {

// Those that were mapped and never ran are among them, unless they may be of other processes.
std::vector<const CodeFile*> files_to_cover(const CountedFlow& counted) {
  std::vector<const CodeFile*> files = files_needed(counted);
  const FlowOptions& options = counted.options;
  if (!options.pids.empty() || !options.tids.empty() || !options.comms.empty()) return files;
  std::set<const CodeFile*> known(files.begin(), files.end());
  for (const MappedCode& mapped : find_mapped_code(counted.recording)) {
    if (mapped.kind == CodeFile::Kind::file && mapped.file != nullptr &&
        known.insert(mapped.file).second) {
      files.push_back(mapped.file);
    }
  }
  return files;
}

bool is_readable_source(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) && ::access(path.c_str(), R_OK) == 0;
}

class CoverageExport {
 public:
  CoverageExport(const CountedFlow& counted, const CoverageOptions& options)
      : counted_(counted), options_(options), symbols_(counted.recording) {}

  CountExport make() && {
    const std::vector<const CodeFile*> files = files_to_cover(counted_);
    options_.binaries.empty() ? add_own_files(files) : add_binaries(files);
    if (!result_.failure.empty()) return std::move(result_);
    remark("no debug information, and so no coverage; build with -g: ", without_lines_);
    write_sources();
    if (result_.text.empty()) {
      result_.remarks.emplace_back("the tracefile is empty: no code with source lines is left");
    }
    if (uncertain_ != 0) {
      result_.remarks.push_back("coverage leaves out " +
                                counted(uncertain_, "uncertain instruction"));
    }
    // The start of a snapshot is no loss, but code ran before it too.
    const Completeness& completeness = counted_.flow.completeness();
    if (!completeness.is_complete() || !completeness.gaps.empty()) {
      result_.remarks.emplace_back(
          "coverage is a lower bound, since flow is missing or uncertain: a line at 0 may have "
          "run");
    }
    return std::move(result_);
  }

 private:
  void remark(const std::string& words, const std::set<std::string>& names) {
    if (!names.empty()) result_.remarks.push_back(words + some_names(names));
  }

  void add_own_files(const std::vector<const CodeFile*>& files) {
    std::set<std::string> of_system;
    std::vector<const CodeFile*> with_lines;
    std::vector<SourceMap> maps;
    for (const CodeFile* file : files) {
      if (file->kind != CodeFile::Kind::file && file->kind != CodeFile::Kind::kernel) continue;
      if (is_system_library(file)) {
        of_system.insert(std::filesystem::path(file->name).filename());
      } else if (SourceMap map = symbols_.source_map(*file); !map.ranges.empty()) {
        with_lines.push_back(file);
        maps.push_back(std::move(map));
      } else {
        without_lines_.insert(file->name);
      }
    }
    remark("the system's libraries are left out, unless --binary names them: ", of_system);
    const auto counts = count_by_file(counted_.counts, symbols_, with_lines);
    for (std::size_t at = 0; at < maps.size(); ++at) {
      add(with_lines[at]->name, std::move(maps[at]), counts.at(with_lines[at]));
    }
  }

  void add_binaries(const std::vector<const CodeFile*>& files) {
    std::set<const CodeFile*> added;
    std::set<std::string> never_ran;
    for (const Binary& binary : options_.binaries) {
      const RecordedBinary recorded = find_recorded(counted_, files, binary);
      if (!recorded.problem.empty()) {
        result_.failure = recorded.problem;
        return;
      }
      if (!recorded.files.empty() && !added.insert(recorded.files.front()).second) continue;
      FileCounts counts;
      for (auto& entry : count_by_file(counted_.counts, symbols_, recorded.files)) {
        counts.add(std::move(entry.second));
      }
      if (counts.exits.empty() && counts.uncertain == 0) never_ran.insert(binary.path());
      // Either of the two may be stripped.
      SourceMap map = binary.source_map();
      if (map.ranges.empty() && !recorded.files.empty()) {
        map = symbols_.source_map(*recorded.files.front());
      }
      for (const std::string& warning : binary.warnings()) {
        result_.remarks.push_back("warning: " + warning);
      }
      add(binary.path(), std::move(map), counts);
    }
    remark("no code of this build ran in the trace, so all of it is at 0: ", never_ran);
  }

  void add(const std::string& name, SourceMap map, const FileCounts& counts) {
    if (map.ranges.empty()) without_lines_.insert(name);
    for (std::string& path : map.files) path = path_here(std::move(path));
    add_coverage(coverage_, map, counts);
    uncertain_ += counts.uncertain;
  }

  // Units reach one header by different paths, and it must get one record.
  [[nodiscard]] std::string path_here(std::filesystem::path path) const {
    for (const auto& [old_folder, new_folder] : options_.source_prefixes) {
      const auto rest = path.lexically_normal().lexically_relative(
          std::filesystem::path(old_folder).lexically_normal());
      if (rest.empty() || *rest.begin() == "..") continue;
      path = new_folder / rest;
      break;
    }
    std::error_code error;
    const std::filesystem::path normal = path.lexically_normal();
    if (normal == path || std::filesystem::equivalent(normal, path, error)) return normal;
    // A ".." came after a symbolic link.
    const std::filesystem::path real = std::filesystem::canonical(path, error);
    return error ? normal : real;
  }

  // genhtml stops at a source that it cannot read. If all are missing, they are on another machine.
  void write_sources() {
    std::set<std::string> missing, unwritable;
    bool has_own_source = false;
    for (const auto& [path, source] : coverage_) {
      if (source.lines.empty()) continue;
      if (path.find_first_of(std::string_view("\n\r\0", 3)) != std::string::npos || path == "??") {
        unwritable.insert(path);
      } else if (!is_readable_source(path)) {
        missing.insert(path);
      } else if (!is_system_source(path)) {
        has_own_source = true;
      }
    }
    const bool keeps_missing = options_.keeps_missing_sources ||
                               (!has_own_source && !std::ranges::all_of(missing, is_system_source));
    for (const auto& [path, source] : coverage_) {
      if (source.lines.empty() || unwritable.contains(path)) continue;
      if (keeps_missing || !missing.contains(path)) result_.text += lcov_record(path, source);
    }
    remark("left out, since a tracefile cannot hold their names: ", unwritable);
    remark(keeps_missing ? "genhtml needs these sources, which are not found; see --source-prefix: "
                         : "left out, since they are not found; see --source-prefix and "
                           "--keep-missing-sources: ",
           missing);
  }

  const CountedFlow& counted_;
  const CoverageOptions& options_;
  Symbols symbols_;
  Coverage coverage_;
  std::set<std::string> without_lines_;
  std::uint64_t uncertain_ = 0;
  CountExport result_;
};

}  // namespace

CountExport export_lcov(const CountedFlow& counted, const CoverageOptions& options) {
  return CoverageExport(counted, options).make();
}

}  // namespace ptsb::report
