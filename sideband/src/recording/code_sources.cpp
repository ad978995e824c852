#include "sideband/code_sources.hpp"

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <map>
#include <tuple>
#include <utility>

#include "code/lookups.hpp"
#include "code/search_paths.hpp"
#include "recording/access.hpp"

namespace ptsb {
namespace {

using OriginsByBuild =
    std::map<std::tuple<std::string, std::string, std::uint64_t>, const model::Origin*>;

// The first executable mapping of each name, build id and inode, in any process.
OriginsByBuild first_mappings(const flow::Timeline& timeline) {
  OriginsByBuild firsts;
  const auto add = [&](const model::Origin* origin) {
    if (origin == nullptr || !origin->executable) return;
    const model::Origin*& first = firsts[{origin->name, origin->build_id, origin->inode.number}];
    if (first == nullptr || std::tie(origin->time, origin->record_offset) <
                                std::tie(first->time, first->record_offset)) {
      first = origin;
    }
  };
  for (const auto& entry : timeline.processes_by_pid) {
    for (const flow::ProcessLife* process : entry.second) {
      for (const flow::Program* program : process->programs) {
        for (const flow::Version& version : program->mapped.versions()) add(version.added);
      }
    }
  }
  return firsts;
}

}  // namespace

CodeSource source_of(const Recording& recording, const CodeFile& file) {
  return code::describe(flow::code_of(recording), file);
}

std::vector<MappedCode> find_mapped_code(const Recording& recording) {
  std::vector<MappedCode> all;
  const auto add = [&](CodeFile::Kind kind, const model::Origin& origin, Mode mode) {
    const code::CodeRange found =
        flow::code_of(recording).locate(origin, origin.begin, mode, origin.pid, false);
    // A mapping may begin past the end of the right file.
    all.push_back(
        {kind, origin.name, found.file != nullptr ? found.file : found.missing->too_short});
    if (all.back().file == nullptr) all.back().cause = found.missing->cause;
  };
  const flow::Timeline& timeline = flow::timeline_of(recording);
  if (timeline.kernel_image) add(CodeFile::Kind::kernel, *timeline.kernel_image, Mode::bits64);
  for (const auto& entry : first_mappings(timeline)) {
    const model::Origin& origin = *entry.second;
    if (origin.backing == model::Backing::vdso) {
      for (const Mode mode : {Mode::bits64, Mode::bits32}) add(CodeFile::Kind::vdso, origin, mode);
    } else if (origin.backing == model::Backing::file) {
      add(CodeFile::Kind::file, origin, Mode::bits64);
    }
  }
  return all;
}

bool is_anonymous_memory(std::string_view name) {
  return model::backing_of(name) == model::Backing::anonymous;
}

std::vector<std::string> sysroots_of(const Recording& recording) {
  return flow::code_of(recording).paths().given_sysroots();
}

bool is_input(const Recording& recording, const CodeNeeded& code, const std::string& path) {
  if (std::error_code ignored; !std::filesystem::exists(path, ignored)) return false;
  const code::CodeFinder& finder = flow::code_of(recording);
  const code::SearchPaths& paths = finder.paths();
  std::vector<code::Location> inputs = finder.kernel_text_files();
  const auto add = [&](const std::string& name) {
    std::ranges::copy(paths.at_path(name), std::back_inserter(inputs));
  };
  for (const CodeSource& source : code.found) {
    inputs.push_back({.name = source.path});
    add(source.sysroot_path);
  }
  for (const MissingCode& missing : code.missing) add(missing.file);
  for (const auto& entry : flow::timeline_of(recording).processes_by_pid) {
    add(code::perf_map_in_sysroot(entry.first));
  }
  return std::ranges::any_of(inputs, [&](const code::Location& input) {
    return pevent::support::is_same_file(pevent::support::resolve(input).path, path);
  });
}

}  // namespace ptsb
