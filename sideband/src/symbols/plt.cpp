#include "symbols/plt.hpp"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "support/section_names.hpp"

namespace ptsb::symbols {
namespace {

using code::ElfFile;

template <class T>
T load(pevent::Bytes bytes, std::size_t offset) {
  T value{};
  if (offset + sizeof value <= bytes.size())
    std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

// By the address of the GOT slot that it fills.
std::map<std::uint64_t, PltStub> relocations_of(const ElfFile& elf) {
  const std::vector<ElfFile::Symbol> symbols = elf.symbols(SHT_DYNSYM);
  const std::size_t word = elf.is_64_bit() ? 8 : 4;
  std::map<std::uint64_t, PltStub> slots;
  for (const ElfFile::Section& section : elf.sections()) {
    if (section.type != SHT_RELA && section.type != SHT_REL) continue;
    const std::size_t size = word * (section.type == SHT_RELA ? 3 : 2);
    elf.load(section.bytes);
    for (std::size_t at = 0; at + size <= section.bytes.size(); at += size) {
      const auto field = [&](std::size_t index) -> std::uint64_t {
        const pevent::Bytes entry = section.bytes.subspan(at, size);
        return word == 8 ? load<std::uint64_t>(entry, 8 * index)
                         : load<std::uint32_t>(entry, 4 * index);
      };
      const std::uint64_t symbol = field(1) >> (word == 8 ? 32 : 8);
      if (symbol != 0 && symbol < symbols.size()) {
        slots[field(0)].target = symbols[symbol].name;
      } else if (field(1) == R_X86_64_IRELATIVE) {
        slots[field(0)].resolver = field(2);
      }
    }
  }
  return slots;
}

// The GOT slot of the indirect jump that a stub starts with, after any endbr and bnd.
std::uint64_t slot_of(const ElfFile& elf, pevent::Bytes stub, std::uint64_t address) {
  std::size_t at = load<std::uint16_t>(stub, 0) == 0x0ff3 ? 4 : 0;
  if (load<std::uint8_t>(stub, at) == 0xf2) ++at;
  const auto opcode = load<std::uint16_t>(stub, at);
  const auto distance = static_cast<std::uint64_t>(load<std::int32_t>(stub, at + 2));
  if (opcode == 0x25ff)
    return elf.is_64_bit() ? address + at + 6 + distance : distance & 0xffffffff;
  if (opcode != 0xa3ff) return 0;
  // It is relative to ebx, which holds the address of the GOT.
  const ElfFile::Section* got = elf.section(".got.plt");
  if (got == nullptr) got = elf.section(".got");
  return got != nullptr ? got->address + distance : 0;
}

}  // namespace

std::vector<PltStub> plt_stubs(const code::ElfFile& elf) {
  const auto slots = relocations_of(elf);
  std::vector<PltStub> stubs;
  for (const ElfFile::Section& section : elf.sections()) {
    if (!pevent::support::is_plt(section.name)) continue;
    elf.load(section.bytes);
    // Stubs take 8 or 16 bytes. One starts wherever there is a jump through a known slot.
    const std::size_t first = stubs.size();
    for (std::size_t at = 0; at < section.bytes.size(); at += 8) {
      const std::uint64_t address = section.address + at;
      const auto slot = slots.find(slot_of(elf, section.bytes.subspan(at), address));
      if (slot != slots.end() || stubs.size() == first) {
        stubs.push_back(slot != slots.end() ? slot->second : PltStub{});
        stubs.back().begin = address;
      }
      stubs.back().size += std::min<std::size_t>(8, section.bytes.size() - at);
    }
  }
  return stubs;
}

}  // namespace ptsb::symbols
