#include "code/user_files.hpp"

#include <link.h>
#include <sys/auxv.h>

#include "code/once.hpp"

namespace ptsb::code {

struct UserFiles::VdsoFlavour {
  const char* listed_as;  // among the recording's build ids
  const char* sysroot_path;
};

namespace {

constexpr Address four_gigabytes{1ULL << 32U};

pevent::Bytes own_vdso() {
  const auto* header = reinterpret_cast<const ElfW(Ehdr)*>(::getauxval(AT_SYSINFO_EHDR));
  if (header == nullptr) return {};
  // The section headers come last.
  return {reinterpret_cast<const std::uint8_t*>(header),
          header->e_shoff + std::size_t{header->e_shnum} * header->e_shentsize};
}

}  // namespace

KeptResult UserFiles::file(const model::Origin& origin) {
  if (origin.is_local_file) {
    return once(local_files_, origin.name, [&] { return search_.keep(choose_local(origin.name)); });
  }
  return once(answers_, {origin.name, origin.build_id, origin.inode},
              [&] { return search_.keep(choose_file(origin)); });
}

KeptResult UserFiles::vdso(const model::Origin& origin, Mode mode) {
  return once(vdsos_, {mode == Mode::bits64, origin.begin < four_gigabytes, origin.build_id},
              [&] { return search_.keep(choose_vdso(origin, mode)); });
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
  wanted.objection = [&](const File& file) {
    return rebuilds_.objection(file, origin, paths.is_this_machine());
  };
  wanted.candidates.push_back({paths.at_path(origin.name)});
  if (origin.backing == model::Backing::deleted_file) {
    // The file now at its path is probably a replacement, so it needs a matching build id.
    wanted.candidates.push_back(
        {paths.at_path(model::without_deleted_mark(origin.name)), Candidate::Trust::by_id});
  }
  return search_.choose(wanted);
}

SearchResult UserFiles::choose_vdso(const VdsoFlavour& flavour, std::vector<std::string> ids) {
  FileQuery wanted{"[vdso]", std::move(ids), CodeFile::Kind::vdso, flavour.sysroot_path, {}};
  const SearchPaths& paths = search_.paths();
  if (paths.has_sysroot()) wanted.candidates.push_back({paths.at_path(flavour.sysroot_path)});
  SearchResult choice = search_.choose(wanted);
  if (choice) return choice;

  const auto own = paths.has_sysroot() ? std::nullopt : ElfFile::read(own_vdso());
  if (own && wanted.ids.size() == 1 && same_build(wanted.ids.front(), own->build_id())) {
    choice.use = make_found_file(search_.files().hold(own_vdso()), wanted.kind, wanted.name,
                                 Proof::build_id, wanted.sysroot_path);
    choice.use.build_id = wanted.ids.front();
  }
  choice.missing.explain("a sysroot keeps it as " + wanted.sysroot_path);
  return choice;
}

SearchResult UserFiles::choose_vdso(const model::Origin& origin, Mode mode) {
  static constexpr VdsoFlavour x64{"[vdso]", "/vdso/vdso-x64.so"};
  static constexpr VdsoFlavour ia32{"[vdso32]", "/vdso/vdso-ia32.so"};
  static constexpr VdsoFlavour x32{"[vdsox32]", "/vdso/vdso-x32.so"};
  const auto ids_of = [&](const VdsoFlavour& flavour) {
    return search_.ids_of(flavour.listed_as, origin.build_id);
  };
  if (mode == Mode::bits64 && origin.begin >= four_gigabytes) return choose_vdso(x64, ids_of(x64));

  const VdsoFlavour& narrow = mode == Mode::bits64 ? x32 : ia32;
  SearchResult choice = choose_vdso(narrow, ids_of(narrow));
  if (choice || !search_.ids_of(narrow.listed_as).empty()) return choice;
  // A 32-bit perf lists its own vdso as "[vdso]", and a 64-bit vdso can be moved low.
  SearchResult usual = choose_vdso(x64, ids_of(x64));
  if (!usual) return choice;
  if (mode == Mode::bits64) return usual;
  usual.use.sysroot_path = narrow.sysroot_path;
  return usual.use.source->elf && !usual.use.source->elf->is_64_bit() ? usual : choice;
}

}  // namespace ptsb::code
