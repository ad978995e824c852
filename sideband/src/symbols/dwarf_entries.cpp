#include "symbols/dwarf_entries.hpp"

#include <dwarf.h>

#include <array>
#include <bit>
#include <cstring>

namespace ptsb::symbols {
namespace {

struct EntrySection {
  std::string_view name;
  pevent::Bytes EntrySections::*bytes;
};
constexpr std::array<EntrySection, 9> entry_sections{{
    {".debug_info", &EntrySections::info},
    {".debug_abbrev", &EntrySections::abbrev},
    {".debug_str", &EntrySections::str},
    {".debug_str_offsets", &EntrySections::str_offsets},
    {".debug_line_str", &EntrySections::line_str},
    {".debug_line", &EntrySections::line},
    {".debug_addr", &EntrySections::addr},
    {".debug_ranges", &EntrySections::ranges},
    {".debug_rnglists", &EntrySections::rnglists},
}};
constexpr std::size_t names_index = 1, first_entry_index = 2;

// An ELF file with all of those sections. Each starts out as a byte of the table of names.
std::vector<char> section_headers() {
  struct {
    Elf64_Ehdr header{
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
                    std::endian::native == std::endian::little ? ELFDATA2LSB : ELFDATA2MSB,
                    EV_CURRENT},
        .e_shoff = sizeof(Elf64_Ehdr),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = first_entry_index + entry_sections.size(),
        .e_shstrndx = names_index};
    std::array<Elf64_Shdr, first_entry_index + entry_sections.size()> sections{};
  } tables;
  std::string names(1, '\0');
  for (std::size_t at = 0; at < entry_sections.size(); ++at) {
    tables.sections[first_entry_index + at] = {.sh_name = static_cast<Elf64_Word>(names.size()),
                                               .sh_type = SHT_PROGBITS,
                                               .sh_offset = sizeof tables,
                                               .sh_size = 1};
    names.append(entry_sections[at].name) += '\0';
  }
  tables.sections[names_index] = {
      .sh_type = SHT_STRTAB, .sh_offset = sizeof tables, .sh_size = names.size()};
  std::vector<char> image(sizeof tables + names.size());
  std::memcpy(image.data(), &tables, sizeof tables);
  std::memcpy(image.data() + sizeof tables, names.data(), names.size());
  return image;
}

// libdw's own handler ends the program. The GNU attribute is part of the type that libdw wants.
__attribute__((noreturn)) void throw_bad_alloc() { throw std::bad_alloc(); }

}  // namespace

EntrySections EntrySections::of(DebugSections& file, const std::string& suffix) {
  EntrySections sections;
  for (const auto& [name, bytes] : entry_sections) {
    sections.*bytes = file.named(std::string(name) + suffix);
  }
  // A last string with no end would be read past its section.
  for (pevent::Bytes* strings : {&sections.str, &sections.line_str}) {
    *strings = strings->first(pevent::as_text(*strings).rfind('\0') + 1);
  }
  return sections;
}

// The headers are sound, so libelf and libdw can fail here only for lack of memory.
DwarfEntries::DwarfEntries(const EntrySections& sections)
    : sections_(sections), headers_(section_headers()) {
  elf_.reset(elf_memory(headers_.data(), headers_.size()));
  for (std::size_t at = 0; at < entry_sections.size(); ++at) {
    Elf_Data* const data = elf_getdata(elf_getscn(elf_.get(), first_entry_index + at), nullptr);
    if (data == nullptr) throw std::bad_alloc();
    const pevent::Bytes bytes = sections.*entry_sections[at].bytes;
    // libdw refuses a file with neither entries nor lines, though a dwz file may be just strings.
    if (bytes.empty() && entry_sections[at].bytes == &EntrySections::line) continue;
    data->d_buf = const_cast<std::uint8_t*>(bytes.data());  // libdw only reads it
    data->d_size = bytes.size();
  }
  dwarf_.reset(dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr));
  if (!dwarf_) throw std::bad_alloc();
  dwarf_new_oom_handler(dwarf_.get(), throw_bad_alloc);
}

DwarfEntries::Units DwarfEntries::units() const {
  Units units;
  for (Dwarf_Off at = 0, next = 0; at < sections_.info.size(); at = next) {
    std::size_t header_size = 0;
    Dwarf_Die die;
    if (dwarf_nextcu(get(), at, &next, &header_size, nullptr, nullptr, nullptr) != 0 ||
        next > sections_.info.size() || dwarf_offdie(get(), at + header_size, &die) == nullptr ||
        dwarf_tag(&die) == DW_TAG_invalid) {
      units.damaged_at = at;
      break;
    }
    if (dwarf_tag(&die) != DW_TAG_type_unit) units.dies.push_back(die);
  }
  return units;
}

std::string_view text_attribute(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  const char* const text = dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
  return text != nullptr ? text : "";
}

std::optional<std::uint64_t> number_attribute(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  if (dwarf_formudata(dwarf_attr(&die, name, &attribute), &value) != 0) return {};
  return value;
}

}  // namespace ptsb::symbols
