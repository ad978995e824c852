#include "code/user_files.hpp"

#include <algorithm>

#include "code/once.hpp"

namespace ptsb::code {

KeptResult UserFiles::file(const model::Origin& origin) {
  if (origin.is_local_file) {
    return once(local_files_, origin.name, [&] { return search_.keep(choose_local(origin.name)); });
  }
  return once(answers_, {origin.name, origin.build_id, origin.inode},
              [&] { return search_.keep(choose_file(origin)); });
}

const FoundFile* UserFiles::copied_file(const model::Origin& original) {
  const FoundFile* found = file(original).use;
  if (found == nullptr) return nullptr;
  FoundFile copy = *found;
  copy.proof = search_.assume("anonymous memory has replaced code of " + original.name +
                              ", and is taken for a copy of it, as on huge pages");
  return &search_.keep(std::move(copy));
}

bool UserFiles::is_linked_code(const model::Origin& origin) {
  if (origin.backing == model::Backing::anonymous || !origin.executable) return false;
  if (origin.backing == model::Backing::vdso || origin.is_callers_own) return true;
  const FoundFile* found = file(origin).use;
  if (found == nullptr) {
    return !search_.ids_of(origin.name, origin.build_id).empty() ||
           origin.name.find(".so") != std::string::npos;
  }
  const auto is_mapped = [&](const ElfFile::Segment& segment) {
    return segment.executable && origin.offset < segment.offset + segment.size &&
           segment.offset - std::min(segment.offset, origin.offset) < origin.end - origin.begin;
  };
  return found->source->elf && std::ranges::any_of(found->source->elf->segments(), is_mapped);
}

SearchResult UserFiles::choose_local(const std::string& path) {
  const auto [file, problem] = search_.files().open({.name = path});
  if (file == nullptr) return {.missing = {GapCause::file_missing, path, problem}};
  return {.use = make_found_file(*file, CodeFile::Kind::file, path, Proof::provided, {})};
}

SearchResult UserFiles::choose_file(const model::Origin& origin) {
  const SearchPaths& paths = search_.paths();
  FileQuery wanted{.name = origin.name, .ids = search_.ids_of(origin.name, origin.build_id)};
  if (origin.backing == model::Backing::anonymous) {
    // A memfd, or a path too long to record, can still have a build id.
    SearchResult choice = search_.choose(wanted);
    if (!choice) choice.missing.cause = GapCause::anonymous_code;
    return choice;
  }
  wanted.sysroot_path = origin.name;
  wanted.mapping = &origin;
  wanted.add(paths.at_path(origin.name));
  if (origin.backing == model::Backing::deleted_file) {
    // The file now at its path is probably a replacement, so it needs a matching build id.
    wanted.add(paths.at_path(model::without_deleted_mark(origin.name)), Candidate::Trust::by_id);
  }
  return search_.choose(wanted);
}

}  // namespace ptsb::code
