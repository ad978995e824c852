#include "report/counts/recorded_binary.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "report/text.hpp"

namespace ptsb::report {
namespace {

// A library is often named by a link, such as libx.so for libx.so.1.
bool has_name_of(const Binary& binary, const std::filesystem::path& recorded) {
  std::error_code ignored;
  return recorded.filename() == std::filesystem::path(binary.path()).filename() ||
         recorded.filename() == std::filesystem::canonical(binary.path(), ignored).filename();
}

std::string other_build(const Binary& binary, const std::string& name, const std::string& id) {
  const std::string own = binary.build_id();
  return fmt::format(
      "{} is another build than the recording's {}: {}; give the file that was recorded, or record "
      "this one",
      escape(binary.path()), escape(name),
      own.empty() || id.empty() ? "their code or their build ids differ"
                                : fmt::format("its build id is {}, and not {}", own, id));
}

}  // namespace

RecordedBinary find_recorded(const CountedFlow& counted, const std::vector<const CodeFile*>& files,
                             const Binary& binary) {
  RecordedBinary found;
  for (const CodeFile* file : files) {
    if (binary.is_same_build(*file)) found.files.push_back(file);
  }
  if (!found.files.empty()) return found;

  for (const MissingCode& missing : counted.flow.code_needed().missing) {
    const bool is_namesake = has_name_of(binary, missing.file);
    if (binary.has_build_id(missing.build_id) || (is_namesake && missing.build_id.empty())) {
      found.problem = fmt::format(
          "the recording's {0} could not be decoded; if {1} is that file, copy it to DIR{0} and "
          "give --sysroot DIR",
          escape(missing.file), escape(binary.path()));
      return found;
    }
    if (is_namesake) found.problem = other_build(binary, missing.file, missing.build_id);
  }
  for (const CodeFile* file : files) {
    if (!has_name_of(binary, file->name)) continue;
    found.problem = other_build(binary, file->name, source_of(counted.recording, *file).build_id);
  }
  return found;
}

std::vector<const CodeFile*> files_needed(const CountedFlow& counted) {
  std::vector<const CodeFile*> files;
  for (const CodeSource& source : counted.flow.code_needed().found) files.push_back(source.file);
  return files;
}

std::string some_names(const std::set<std::string>& names) {
  constexpr std::size_t most_named = 5;
  std::string text;
  std::size_t named = 0;
  for (const std::string& name : names) {
    if (named == most_named) return text + fmt::format(" and {} more", names.size() - named);
    text += (named++ == 0 ? "" : ", ") + escape(name);
  }
  return text;
}

}  // namespace ptsb::report
