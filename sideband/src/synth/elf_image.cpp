#include "synth/elf_image.hpp"

#include <elfutils/libdwelf.h>

#include <algorithm>
#include <cstring>
#include <memory>

namespace ptsb::synth {
namespace {

struct Elf32 {
  using Header = Elf32_Ehdr;
  using Segment = Elf32_Phdr;
  using Section = Elf32_Shdr;
  using Symbol = Elf32_Sym;
  using Word = std::uint32_t;
  static constexpr unsigned char elf_class = ELFCLASS32;
  static constexpr std::uint16_t machine = EM_386;
};

struct Elf64 {
  using Header = Elf64_Ehdr;
  using Segment = Elf64_Phdr;
  using Section = Elf64_Shdr;
  using Symbol = Elf64_Sym;
  using Word = std::uint64_t;
  static constexpr unsigned char elf_class = ELFCLASS64;
  static constexpr std::uint16_t machine = EM_X86_64;
};

constexpr std::string_view gnu_owner{"GNU\0", 4};

constexpr std::uint64_t note_padded(std::uint64_t size) { return (size + 3) & ~std::uint64_t{3}; }

template <class T>
void append_struct(Code& file, const T& value) {
  file.resize(file.size() + sizeof value);
  std::memcpy(file.data() + file.size() - sizeof value, &value, sizeof value);
}

template <class Elf>
typename Elf::Header elf_header(std::uint16_t type, std::size_t segments) {
  return {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, Elf::elf_class, ELFDATA2LSB, EV_CURRENT},
          .e_type = type,
          .e_machine = Elf::machine,
          .e_version = EV_CURRENT,
          .e_phoff = sizeof(typename Elf::Header),
          .e_ehsize = sizeof(typename Elf::Header),
          .e_phentsize = sizeof(typename Elf::Segment),
          .e_phnum = static_cast<std::uint16_t>(segments),
          .e_shentsize = sizeof(typename Elf::Section)};
}

template <class Elf>
typename Elf::Segment elf_segment(std::uint32_t type, std::uint64_t offset, std::uint64_t address,
                                  std::uint64_t size) {
  using Word = typename Elf::Word;
  typename Elf::Segment segment{.p_type = type};
  segment.p_flags = type == PT_LOAD ? PF_R | PF_X : PF_R;
  segment.p_offset = static_cast<Word>(offset);
  segment.p_vaddr = static_cast<Word>(address);
  segment.p_filesz = segment.p_memsz = static_cast<Word>(size);
  segment.p_align = type == PT_LOAD ? 1 : 4;
  return segment;
}

Code build_id_note(const Code& id) {
  Code note;
  if (id.empty()) return note;
  append_struct(note, Elf64_Nhdr{4, static_cast<std::uint32_t>(id.size()), NT_GNU_BUILD_ID});
  note.insert(note.end(), gnu_owner.begin(), gnu_owner.end());
  note.insert(note.end(), id.begin(), id.end());
  note.resize(note_padded(note.size()));
  return note;
}

template <class Elf>
Code wrap_as(const Mapping& mapping) {
  using Word = typename Elf::Word;
  enum : std::uint16_t { text = 1, note, symtab, strtab, section_count };

  Code names{0};
  const auto add_name = [&names](std::string_view name) {
    const auto offset = static_cast<std::uint32_t>(names.size());
    names.insert(names.end(), name.begin(), name.end());
    names.push_back(0);
    return offset;
  };
  Code symbols(sizeof(typename Elf::Symbol));
  for (const Symbol& symbol : mapping.symbols) {
    typename Elf::Symbol entry{.st_name = add_name(symbol.name)};
    entry.st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC);
    entry.st_shndx = text;
    entry.st_value = static_cast<Word>(elf_code_offset + symbol.offset);
    entry.st_size = static_cast<Word>(symbol.size);
    append_struct(symbols, entry);
  }

  Code file(elf_code_offset);
  std::vector<typename Elf::Section> sections(1);
  const auto add_section = [&](std::string_view name, std::uint32_t type, const Code& content) {
    file.resize((file.size() + 7) & ~std::size_t{7});
    sections.push_back({.sh_name = add_name(name), .sh_type = type});
    sections.back().sh_offset = static_cast<Word>(file.size());
    sections.back().sh_size = static_cast<Word>(content.size());
    file.insert(file.end(), content.begin(), content.end());
  };
  add_section(".text", SHT_PROGBITS, mapping.code);
  add_section(".note.gnu.build-id", SHT_NOTE, build_id_note(mapping.build_id));
  add_section(".symtab", SHT_SYMTAB, symbols);
  add_section(".strtab", SHT_STRTAB, names);
  sections[text].sh_flags = SHF_ALLOC | SHF_EXECINSTR;
  sections[text].sh_addr = elf_code_offset;
  sections[note].sh_addralign = 4;
  sections[symtab].sh_link = strtab;
  sections[symtab].sh_info = 1;
  sections[symtab].sh_entsize = sizeof(typename Elf::Symbol);

  file.resize((file.size() + 7) & ~std::size_t{7});
  auto header = elf_header<Elf>(ET_DYN, 2);
  header.e_entry = elf_code_offset;
  header.e_shoff = static_cast<Word>(file.size());
  header.e_shnum = section_count;
  header.e_shstrndx = strtab;
  for (const auto& section : sections) append_struct(file, section);

  Code front;
  append_struct(front, header);
  append_struct(front,
                elf_segment<Elf>(PT_LOAD, elf_code_offset, elf_code_offset, mapping.code.size()));
  append_struct(front, elf_segment<Elf>(PT_NOTE, sections[note].sh_offset, sections[note].sh_offset,
                                        sections[note].sh_size));
  std::copy(front.begin(), front.end(), file.begin());
  return file;
}

}  // namespace

bool is_elf(pevent::Bytes file) {
  return file.size() >= EI_NIDENT && std::memcmp(file.data(), ELFMAG, SELFMAG) == 0;
}

Code read_build_id(pevent::Bytes file) {
  if (!is_elf(file)) return {};
  [[maybe_unused]] static const unsigned version = elf_version(EV_CURRENT);
  // libelf only reads the image.
  const std::unique_ptr<::Elf, decltype(&elf_end)> elf(
      elf_memory(const_cast<char*>(pevent::as_text(file).data()), file.size()), &elf_end);
  const void* id = nullptr;
  const ssize_t size = elf ? dwelf_elf_gnu_build_id(elf.get(), &id) : 0;
  const auto* begin = static_cast<const std::uint8_t*>(id);
  return size > 0 ? Code(begin, begin + size) : Code();
}

Code wrap_in_elf(const Mapping& mapping) {
  return mapping.bits == 32 ? wrap_as<Elf32>(mapping) : wrap_as<Elf64>(mapping);
}

Code make_kcore(const Memory& memory) {
  // Patches split regions; neighbours become one segment again.
  std::vector<std::pair<Address, Code>> pieces;
  for (const auto& [begin, region] : memory.regions()) {
    if (!region.content) continue;
    if (pieces.empty() || pieces.back().first + pieces.back().second.size() != begin) {
      pieces.emplace_back(begin, Code{});
    }
    Code& piece = pieces.back().second;
    const std::size_t size = region.end - begin;
    piece.resize(piece.size() + size);
    static_cast<void>(memory.read(begin, std::span(piece).last(size)));
  }
  Code file;
  append_struct(file, elf_header<Elf64>(ET_CORE, pieces.size()));
  std::uint64_t offset = file.size() + pieces.size() * sizeof(Elf64_Phdr);
  for (const auto& [begin, code] : pieces) {
    append_struct(file, elf_segment<Elf64>(PT_LOAD, offset, raw(begin), code.size()));
    offset += code.size();
  }
  for (const auto& piece : pieces)
    file.insert(file.end(), piece.second.begin(), piece.second.end());
  return file;
}

}  // namespace ptsb::synth
