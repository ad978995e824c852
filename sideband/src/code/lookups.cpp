#include "code/lookups.hpp"

#include <algorithm>
#include <tuple>

#include "code/build_id.hpp"
#include "code/files.hpp"

namespace ptsb::code {

void Lookups::add(const CodeRange& answer) {
  if (answer.file != nullptr) {
    files.insert(answer.file);
  } else if (answer.missing->cause != GapCause::no_mapping) {
    missing.insert(answer.missing);
    if (answer.missing->too_short != nullptr) files.insert(answer.missing->too_short);
  }
}

void Lookups::add(const Lookups& others) {
  files.insert(others.files.begin(), others.files.end());
  missing.insert(others.missing.begin(), others.missing.end());
}

CodeSource describe(const CodeFinder& finder, const CodeFile& file) {
  const FoundFile& use = finder.found_file(file);
  return {&file, use.proof, to_hex(use.build_id),
          use.source != nullptr ? use.source->path_on_disk() : "", use.sysroot_path};
}

CodeNeeded describe(const CodeFinder& finder, const Lookups& lookups) {
  CodeNeeded needed;
  for (const CodeFile* file : lookups.files) needed.found.push_back(describe(finder, *file));
  std::ranges::sort(needed.found, {}, [](const CodeSource& source) {
    return std::tie(source.file->name, source.build_id, source.file->path);
  });
  for (const Missing* missing : lookups.missing) {
    needed.missing.push_back(
        {missing->cause, missing->file, missing->detail, to_hex(missing->build_id)});
  }
  std::ranges::sort(needed.missing, {}, [](const MissingCode& missing) {
    return std::tie(missing.file, missing.detail, missing.cause);
  });
  return needed;
}

}  // namespace ptsb::code
