#include "code/module_image.hpp"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <map>

namespace ptsb::code {
namespace {

class ModuleLinker {
 public:
  ModuleLinker(const ElfFile& module, pevent::Address base, const Kallsyms& kernel)
      : module_(module), base_(base), symbols_(module.symbols(SHT_SYMTAB)) {
    for (const ElfFile::Symbol& symbol : symbols_) {
      if (symbol.section == SHN_UNDEF) imports_.try_emplace(symbol.name);
    }
    // A static function elsewhere may have the name of an import.
    for (const Kallsyms::Symbol& symbol : kernel.all()) {
      const auto import = symbol.is_global() ? imports_.find(symbol.name) : imports_.end();
      if (import != imports_.end() && !import->second) import->second = symbol.address;
    }
  }

  // The loader puts code sections one after another in file order, but .init sections elsewhere.
  bool lay_out(std::uint64_t room) {
    constexpr std::uint64_t code_flags = SHF_ALLOC | SHF_EXECINSTR;
    constexpr std::uint64_t most_padding = 1U << 20U;
    room = std::min(room, module_.file_size() + most_padding);
    for (std::size_t index = 0; index < module_.sections().size(); ++index) {
      const ElfFile::Section& section = module_.sections()[index];
      if ((section.flags & code_flags) != code_flags || section.name.starts_with(".init")) continue;
      const std::uint64_t alignment = std::max<std::uint64_t>(section.alignment, 1);
      if (alignment > room || section.bytes.size() != section.size) return false;
      const std::uint64_t start = (image_.text.size() + alignment - 1) / alignment * alignment;
      if (start + section.size > room) return false;
      starts_[index] = start;
      image_.text.resize(start);
      module_.load(section.bytes);
      image_.text.insert(image_.text.end(), section.bytes.begin(), section.bytes.end());
    }
    return !image_.text.empty();
  }

  ModuleImage link() && {
    for (const ElfFile::Section& section : module_.sections()) {
      const auto start = starts_.find(section.info);
      if (section.type != SHT_RELA || start == starts_.end()) continue;
      module_.load(section.bytes);
      Elf64_Rela entry;
      for (std::size_t at = 0; at + sizeof entry <= section.bytes.size(); at += sizeof entry) {
        std::memcpy(&entry, &section.bytes[at], sizeof entry);
        relocate(entry, start->second + entry.r_offset);
      }
    }
    std::ranges::sort(image_.unlinked);
    std::vector<Kallsyms::Symbol> functions;
    for (const ElfFile::Symbol& symbol : symbols_) {
      if (symbol.type != STT_FUNC || !starts_.contains(symbol.section)) continue;
      functions.push_back({base_ + (starts_[symbol.section] + symbol.value), symbol.name, {}, 't'});
    }
    image_.symbols = Kallsyms(std::move(functions));
    return std::move(image_);
  }

 private:
  // Only branches matter to the flow. Operands that name data stay as they are.
  void relocate(const Elf64_Rela& entry, std::uint64_t at) {
    const auto type = ELF64_R_TYPE(entry.r_info);
    std::uint32_t field = 0;
    if ((type != R_X86_64_PC32 && type != R_X86_64_PLT32) || at > image_.text.size() ||
        image_.text.size() - at < sizeof field) {
      return;
    }
    if (const auto target = address_of(ELF64_R_SYM(entry.r_info))) {
      field = static_cast<std::uint32_t>(*target + static_cast<std::uint64_t>(entry.r_addend) -
                                         (base_ + at));
      std::memcpy(&image_.text[at], &field, sizeof field);
    } else if (follows_branch_opcode(at)) {
      image_.unlinked.push_back(at);
    }
  }

  [[nodiscard]] bool follows_branch_opcode(std::uint64_t at) const {
    const auto& text = image_.text;
    if (at >= 1 && (text[at - 1] == 0xe8 || text[at - 1] == 0xe9)) return true;
    return at >= 2 && text[at - 2] == 0x0f && (text[at - 1] & 0xf0U) == 0x80;
  }

  [[nodiscard]] std::optional<pevent::Address> address_of(std::uint64_t index) const {
    if (index >= symbols_.size()) return {};
    const ElfFile::Symbol& symbol = symbols_[index];
    if (symbol.section != SHN_UNDEF) {
      const auto start = starts_.find(symbol.section);
      if (start == starts_.end()) return {};
      return base_ + (start->second + symbol.value);
    }
    return imports_.at(symbol.name);
  }

  const ElfFile& module_;
  pevent::Address base_;
  std::vector<ElfFile::Symbol> symbols_;
  std::map<std::size_t, std::uint64_t> starts_;  // by section index
  std::map<std::string_view, std::optional<pevent::Address>> imports_;
  ModuleImage image_;
};

}  // namespace

std::optional<ModuleImage> link_module(const ElfFile& module, pevent::Address base,
                                       std::uint64_t room, const Kallsyms& kernel) {
  if (!module.is_64_bit()) return {};
  ModuleLinker linker(module, base, kernel);
  if (!linker.lay_out(room)) return {};
  return std::move(linker).link();
}

}  // namespace ptsb::code
