#include "plugin/code_files.hpp"

#include <elf.h>
#include <fcntl.h>

#include <cstring>
#include <filesystem>

#include "support/descriptor.hpp"
#include "support/location.hpp"

namespace ptsb::plugin {
namespace {

Abi abi_of(const Elf32_Ehdr& header) {
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return Abi::unknown;
  if (header.e_ident[EI_CLASS] == ELFCLASS64) return Abi::x64;
  if (header.e_ident[EI_CLASS] != ELFCLASS32) return Abi::unknown;
  if (header.e_machine == EM_386) return Abi::ia32;
  return header.e_machine == EM_X86_64 ? Abi::x32 : Abi::unknown;
}

std::string confined_path(const std::string& sysroot, const std::string& name) {
  std::string joined = sysroot + name;
  if (sysroot.empty()) return joined;
  std::error_code error;
  // The two are joined as text, so "/root" and "2/a" give "/root2/a". That is outside a sysroot
  // that is a folder, and is refused.
  const std::size_t cut = name.starts_with('/') ? sysroot.size() : sysroot.rfind('/') + 1;
  if (cut < sysroot.size() && std::filesystem::is_directory(sysroot, error)) return {};
  const auto root = pevent::support::real_path(joined.substr(0, cut));
  if (!root) return {};
  std::string inside =
      pevent::support::resolve({pevent::support::as_root(*root), joined.substr(cut)}).path;
  // Callers look libipt's sections up by the joined name, so prefer it if it opens the same file.
  if (std::filesystem::equivalent(inside, joined, error)) return joined;
  return inside;
}

}  // namespace

std::shared_ptr<const File> examine_file(const std::string& path) {
  std::error_code error;
  const std::uint64_t size = std::filesystem::file_size(path, error);  // only of regular files
  if (error) return nullptr;
  const pevent::support::Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  Elf32_Ehdr header{};  // both classes agree up to the machine
  // Files in /proc claim to be empty, and reading some of them has effects.
  if (!file || (size != 0 && ::read(file.get(), &header, sizeof header) < 0)) return nullptr;
  return std::make_shared<const File>(File{path, size, abi_of(header)});
}

std::shared_ptr<const File> CodeFiles::find(const std::string& sysroot, const std::string& name) {
  constexpr std::size_t most_known = 16384;
  std::string key = sysroot + '\0' + name;
  if (const auto found = known_.find(key); found != known_.end()) return found->second;
  auto file = examine_file(confined_path(sysroot, name));
  if (known_.size() == most_known) known_.clear();
  if (file) known_.emplace(std::move(key), file);
  return file;
}

}  // namespace ptsb::plugin
