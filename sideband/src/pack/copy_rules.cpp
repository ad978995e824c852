#include "pack/copy_rules.hpp"

#include <algorithm>
#include <filesystem>
#include <string_view>

#include "code/jitdump.hpp"
#include "code/search_paths.hpp"
#include "support/lines.hpp"
#include "support/location.hpp"
#include "symbols/function_table.hpp"

namespace ptsb::packing {

CopyRules::CopyRules(const std::vector<std::string>& sysroots) {
  for (const std::string& sysroot : sysroots) {
    // A sysroot that is a link is not trusted: a received recording could point it at any folder.
    if (std::filesystem::is_symlink(sysroot)) continue;
    const std::string root = code::given_folder(sysroot, "sysroot");
    if (!root.empty() && code::process_root_of(root).empty()) sysroots_.push_back(root + '/');
  }
}

bool CopyRules::in_sysroot(const code::File& file) const {
  return std::ranges::any_of(sysroots_, [&](auto& root) { return file.path.starts_with(root); });
}

std::string CopyRules::objection(const code::FoundFile& use) const {
  const code::File& file = *use.source;
  if (in_sysroot(file)) return {};
  if (use.code.kind == CodeFile::Kind::jit) {
    return code::Jitdump::read(file.load_all()).loads.empty() ? "it is no jitdump" : "";
  }
  if (!file.elf || file.elf->type() == code::ElfFile::Type::core) return "it is no ELF program";
  if (use.proof != code::Proof::unverified && use.proof != code::Proof::assumed) return {};
  // A container's file has been checked against the process that maps it.
  if (!code::process_root_of(file.path).empty()) return {};
  const bool at_recorded_path = pevent::support::is_same_file(use.sysroot_path, file.path);
  return pevent::support::resolve(
             {.name = at_recorded_path ? use.sysroot_path : file.path, .checks_owner = true})
      .problem;
}

std::string CopyRules::perf_map_text(const code::File& file) const {
  std::string_view text = pevent::as_text(file.load_all());
  if (in_sysroot(file)) return std::string(text);
  std::string kept;
  while (!text.empty()) {
    const std::string_view line = pevent::support::take_line(text);
    if (!symbols::functions_of_perf_map(line).empty()) kept.append(line) += '\n';
  }
  return kept;
}

}  // namespace ptsb::packing
