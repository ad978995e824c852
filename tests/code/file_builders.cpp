#include "file_builders.hpp"

#include <elf.h>

#include <algorithm>

namespace ptsb::test {
namespace {

std::string padded(std::string bytes, std::size_t multiple) {
  bytes.resize((bytes.size() + multiple - 1) / multiple * multiple);
  return bytes;
}

std::string u16(std::uint64_t value) { return little_endian(value, 2); }
std::string u64(std::uint64_t value) { return little_endian(value, 8); }

}  // namespace

std::string u32(std::uint64_t value) { return little_endian(value, 4); }

std::string little_endian(std::uint64_t value, std::size_t size) {
  std::string bytes;
  for (; bytes.size() < size; value >>= 8U) bytes += static_cast<char>(value & 0xffU);
  return bytes;
}

ElfBuilder ElfBuilder::library(const std::string& build_id, char fill) {
  ElfBuilder elf(ET_DYN);
  elf.code(0x1000, std::string(0x1000, fill));
  return build_id.empty() ? elf : elf.build_id(build_id);
}

ElfBuilder ElfBuilder::core_of(std::uint32_t pid) {
  std::string process(136, '\0');
  return ElfBuilder(ET_CORE).note("CORE", NT_PRPSINFO, process.replace(24, 4, u32(pid)));
}

ElfBuilder& ElfBuilder::narrow() {
  narrow_ = true;
  return *this;
}

ElfBuilder& ElfBuilder::debug_only() {
  debug_only_ = true;
  return *this;
}

ElfBuilder& ElfBuilder::code(std::uint64_t address, const std::string& bytes,
                             const std::string& section) {
  parts_.push_back({section, bytes, SHT_PROGBITS, address, true});
  return *this;
}

ElfBuilder& ElfBuilder::data(const std::string& section, const std::string& bytes) {
  parts_.push_back({section, bytes, SHT_PROGBITS});
  return *this;
}

ElfBuilder& ElfBuilder::note(const std::string& owner, std::uint32_t type,
                             const std::string& bytes) {
  notes_ += u32(owner.size() + 1) + u32(bytes.size()) + u32(type) + padded(owner + '\0', 4) +
            padded(bytes, 4);
  return *this;
}

ElfBuilder& ElfBuilder::build_id(const std::string& id) { return note("GNU", NT_GNU_BUILD_ID, id); }

ElfBuilder& ElfBuilder::symbol(const std::string& name, std::uint64_t value, std::size_t section) {
  symbols_ += u32(strings_.size()) + u16(ELF64_ST_INFO(STB_GLOBAL, STT_FUNC)) + u16(section) +
              u64(value) + u64(0);
  strings_ += name + '\0';
  symbol_names_.push_back(name);
  return *this;
}

ElfBuilder& ElfBuilder::function(const std::string& name, std::uint64_t value) {
  return symbol(name, value, parts_.size());
}

ElfBuilder& ElfBuilder::import(const std::string& name) { return symbol(name, 0, SHN_UNDEF); }

ElfBuilder& ElfBuilder::branch_to(const std::string& name, std::uint64_t offset) {
  const auto index = std::ranges::find(symbol_names_, name) - symbol_names_.begin();
  relocations_ +=
      u64(offset) + u32(R_X86_64_PLT32) + u32(static_cast<std::uint64_t>(index)) + u64(~3ULL);
  return *this;
}

std::string ElfBuilder::word(std::uint64_t value) const {
  return narrow_ ? u32(value) : u64(value);
}

std::vector<ElfBuilder::Part> ElfBuilder::all_parts() const {
  std::vector<Part> parts = parts_;
  if (!notes_.empty()) parts.push_back({".note", notes_, SHT_NOTE});
  if (symbol_names_.size() > 1) {
    const auto table = static_cast<std::uint32_t>(parts.size() + 1);
    parts.push_back({".symtab", symbols_, SHT_SYMTAB, 0, false, table + 1});
    parts.push_back({".strtab", strings_, SHT_STRTAB});
    parts.push_back({".rela.text", relocations_, SHT_RELA, 0, false, table, 1});
  }
  parts.push_back({".shstrtab", {'\0'}, SHT_STRTAB});
  for (const Part& part : parts) parts.back().bytes += part.name + '\0';
  return parts;
}

std::string ElfBuilder::bytes() const {
  const std::size_t header_size = narrow_ ? 52 : 64;
  const std::size_t segment_size = narrow_ ? 32 : 56;
  const std::size_t section_size = narrow_ ? 40 : 64;
  const std::vector<Part> parts = all_parts();
  std::string file(0x1000, '\0');
  std::string segments;
  std::string sections(section_size, '\0');
  std::size_t name = 1;
  for (const Part& part : parts) {
    file = padded(file, part.is_code ? 0x1000 : 8);
    const std::string size = word(part.bytes.size());
    if (type_ != ET_REL && (part.is_code || part.type == SHT_NOTE)) {
      const std::string flags = u32(part.is_code ? PF_R | PF_X : PF_R);
      segments += u32(part.is_code ? PT_LOAD : PT_NOTE) + (narrow_ ? "" : flags);
      segments += word(file.size()) + word(part.address) + word(0);
      segments.append(size).append(size).append(narrow_ ? flags : "").append(word(4));
    }
    sections += u32(name) + u32(part.is_code && debug_only_ ? SHT_NOBITS : part.type) +
                word(part.is_code ? SHF_ALLOC | SHF_EXECINSTR : 0) + word(part.address) +
                word(file.size()) + size + u32(part.link) + u32(part.info) +
                word(part.is_code ? 16 : 4) + word(part.type == SHT_SYMTAB ? 24 : 0);
    name += part.name.size() + 1;
    file += part.bytes;
  }
  file = padded(file, 8);
  const std::string header =
      padded(ELFMAG + std::string{narrow_ ? '\1' : '\2', '\1', '\1'}, 16) + u16(type_) +
      u16(narrow_ ? EM_386 : EM_X86_64) + u32(1) + word(0) + word(header_size) + word(file.size()) +
      u32(0) + u16(header_size) + u16(segment_size) + u16(segments.size() / segment_size) +
      u16(section_size) + u16(parts.size() + 1) + u16(parts.size()) + segments;
  return file.replace(0, header.size(), header) + sections;
}

JitdumpBuilder::JitdumpBuilder(Options options) : options_(options) {
  bytes_ = number(0x4a695444, 4) + number(1, 4) + number(40, 4) + number(EM_X86_64, 4) +
           number(0, 4) + number(options.pid, 4) + number(0, 8) + number(options.tsc ? 1 : 0, 8);
}

std::string JitdumpBuilder::number(std::uint64_t value, std::size_t size) const {
  std::string bytes = little_endian(value, size);
  if (options_.big_endian) std::ranges::reverse(bytes);
  return bytes;
}

JitdumpBuilder& JitdumpBuilder::record(std::uint32_t type, std::uint64_t time,
                                       const std::string& body) {
  bytes_ += number(type, 4) + number(16 + body.size(), 4) + number(time, 8) + body;
  return *this;
}

JitdumpBuilder& JitdumpBuilder::load(std::uint64_t time, std::uint64_t address,
                                     const std::string& name, const std::string& code,
                                     const std::string& padding) {
  return record(0, time,
                number(options_.pid, 4) + number(options_.pid, 4) + number(address, 8) +
                    number(address, 8) + number(code.size(), 8) + number(loads_++, 8) + name +
                    '\0' + code + padding);
}

JitdumpBuilder& JitdumpBuilder::move(std::uint64_t time, std::uint64_t from, std::uint64_t to,
                                     std::uint64_t size) {
  return record(1, time,
                number(options_.pid, 4) + number(options_.pid, 4) + number(to, 8) +
                    number(from, 8) + number(to, 8) + number(size, 8) + number(loads_ - 1, 8));
}

}  // namespace ptsb::test
