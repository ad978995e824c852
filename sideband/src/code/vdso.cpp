#include "code/vdso.hpp"

#include <link.h>
#include <sys/auxv.h>

#include "code/once.hpp"
#include "code/running_kernel.hpp"

namespace ptsb::code {

struct Vdsos::Flavour {
  const char* listed_as;  // among the recording's build ids
  const char* sysroot_path;
  bool is_our_own;  // this process has one of its kind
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

// The kernel maps a stripped copy, and on every processor with PT it replaces each padded RDTSC.
bool lacks_boot_patches(const File& file) {
  constexpr std::string_view padded_rdtsc = "\x0f\x31\x90\x90\x90";
  if (!file.elf || file.elf->section(".altinstructions") == nullptr) return false;
  return file.elf->section(".symtab") != nullptr ||
         as_text(file.load_all()).find(padded_rdtsc) != std::string_view::npos;
}

}  // namespace

std::string own_vdso_id() {
  const auto own = ElfFile::read(own_vdso());
  return own ? std::string(own->build_id()) : "";
}

KeptResult Vdsos::file(const model::Origin& origin, Mode mode) {
  return once(answers_, {mode == Mode::bits64, origin.begin < four_gigabytes, origin.build_id},
              [&] { return search_.keep(choose(origin, mode)); });
}

SearchResult Vdsos::running_vdso(const FileQuery& wanted) {
  const auto own = ElfFile::read(own_vdso());
  if (!own || wanted.ids.size() > 1) return {};
  const bool has_id = !wanted.ids.empty();
  if (has_id && !same_build(wanted.ids.front(), own->build_id())) return {};
  if (!(has_id && !search_.paths().has_sysroot()) &&
      !is_from_running_kernel(facts_, search_.ids_of(kernel_name, kernel_id_))) {
    return {};
  }
  FoundFile found =
      make_found_file(search_.files().hold(own_vdso()), wanted.kind, wanted.name,
                      has_id ? Proof::build_id : Proof::snapshot, wanted.sysroot_path);
  if (has_id) found.build_id = wanted.ids.front();
  return {.use = std::move(found)};
}

SearchResult Vdsos::choose(const Flavour& flavour, std::vector<std::string> ids) {
  FileQuery wanted{.name = "[vdso]",
                   .ids = std::move(ids),
                   .kind = CodeFile::Kind::vdso,
                   .sysroot_path = flavour.sysroot_path,
                   .is_from_build = false};
  if (search_.paths().has_sysroot()) wanted.add(search_.paths().at_path(flavour.sysroot_path));
  SearchResult choice = search_.choose(wanted);
  if (choice && !lacks_boot_patches(*choice.use.source)) return choice;
  if (SearchResult running = flavour.is_our_own ? running_vdso(wanted) : SearchResult{})
    return running;

  wanted.is_from_build = true;
  if (!choice) choice = search_.choose(wanted);
  if (choice) {
    choice.use.proof =
        search_.assume(choice.use.code.path +
                       " is a vdso from a kernel's build, which lacks the patches "
                       "made at boot. Use perf's copy, or ptsb pack on that machine");
  }
  choice.missing.explain("a sysroot keeps it as " + wanted.sysroot_path);
  return choice;
}

SearchResult Vdsos::choose(const model::Origin& origin, Mode mode) {
  static constexpr Flavour x64{"[vdso]", "/vdso/vdso-x64.so", true};
  static constexpr Flavour ia32{"[vdso32]", "/vdso/vdso-ia32.so", false};
  static constexpr Flavour x32{"[vdsox32]", "/vdso/vdso-x32.so", false};
  const auto ids_of = [&](const Flavour& flavour) {
    return search_.ids_of(flavour.listed_as, origin.build_id);
  };
  if (mode == Mode::bits64 && origin.begin >= four_gigabytes) return choose(x64, ids_of(x64));

  const Flavour& narrow = mode == Mode::bits64 ? x32 : ia32;
  SearchResult choice = choose(narrow, ids_of(narrow));
  if (choice || !search_.ids_of(narrow.listed_as).empty()) return choice;
  // A 32-bit perf lists its own vdso as "[vdso]", and a 64-bit vdso can be moved low.
  SearchResult usual = choose(x64, ids_of(x64));
  if (!usual) return choice;
  // With no id, the running vdso may be taken for that of an x32 process.
  if (mode == Mode::bits64) return usual.use.proof != Proof::snapshot ? usual : choice;
  usual.use.sysroot_path = narrow.sysroot_path;
  return usual.use.source->elf && !usual.use.source->elf->is_64_bit() ? usual : choice;
}

}  // namespace ptsb::code
