#include "symbols/unwind_tables.hpp"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <map>

#include "symbols/encoded_reader.hpp"

namespace ptsb::symbols {
namespace {

struct Encodings {
  std::uint8_t range = DW_EH_PE_absptr;
  std::uint8_t lsda = DW_EH_PE_omit;
};

Encodings encodings_of(const Dwarf_CIE& cie, bool is_64_bit) {
  Encodings encodings;
  EncodedReader in({cie.augmentation_data, cie.augmentation_data_size}, 0, is_64_bit);
  for (const char letter : std::string_view(cie.augmentation)) {
    if (letter == 'R') encodings.range = in.byte();
    if (letter == 'L') encodings.lsda = in.byte();
    if (letter == 'P') in.read(in.byte());
  }
  return encodings;
}

}  // namespace

std::vector<UnwindRange> unwind_ranges(const code::ElfFile& elf, pevent::Bytes file) {
  const code::ElfFile::Section* section = elf.section(".eh_frame");
  if (section == nullptr) return {};
  // libdw only reads it.
  Elf_Data data{.d_buf = const_cast<std::uint8_t*>(elf.load(section->bytes).data()),
                .d_type = ELF_T_BYTE,
                .d_size = section->bytes.size()};

  std::vector<UnwindRange> ranges;
  std::map<Dwarf_Off, Encodings> cies;
  Dwarf_CFI_Entry entry;
  for (Dwarf_Off at = 0, next = 0; dwarf_next_cfi(file.data(), &data, true, at, &next, &entry) == 0;
       at = next) {
    if (dwarf_cfi_cie_p(&entry)) {
      cies[at] = encodings_of(entry.cie, elf.is_64_bit());
      continue;
    }
    const auto cie = cies.find(entry.fde.CIE_pointer);
    if (cie == cies.end() || entry.fde.end < entry.fde.start) continue;
    const auto offset = static_cast<std::uint64_t>(entry.fde.start - section->bytes.data());
    EncodedReader in({entry.fde.start, entry.fde.end}, section->address + offset, elf.is_64_bit());
    UnwindRange range{.begin = in.read(cie->second.range), .size = in.read(cie->second.range & 7)};
    if (cie->second.lsda != DW_EH_PE_omit && in.read(DW_EH_PE_uleb128) != 0) {
      range.lsda = in.read(cie->second.lsda);
    }
    if (in.good() && range.size != 0) ranges.push_back(range);
  }
  std::sort(ranges.begin(), ranges.end(), [](auto& a, auto& b) { return a.begin < b.begin; });
  return ranges;
}

std::optional<std::uint64_t> landing_pad(const code::ElfFile& elf, pevent::Bytes file,
                                         const UnwindRange& range, std::uint64_t call) {
  const auto offset = elf.offset_of(range.lsda);
  if (range.lsda == 0 || !offset || *offset > file.size()) return std::nullopt;
  constexpr std::size_t largest_call_site_table = 1 << 20;
  EncodedReader in(elf.load(file.subspan(*offset).first(
                       std::min<std::size_t>(file.size() - *offset, largest_call_site_table))),
                   range.lsda, elf.is_64_bit());

  const std::uint8_t base_encoding = in.byte();
  const std::uint64_t base = base_encoding == DW_EH_PE_omit ? range.begin : in.read(base_encoding);
  if (in.byte() != DW_EH_PE_omit) in.read(DW_EH_PE_uleb128);  // where the types are
  const std::uint8_t encoding = in.byte();
  const std::uint64_t size = in.read(DW_EH_PE_uleb128);
  for (const std::uint64_t start = in.address(); in.good() && in.address() - start < size;) {
    const std::uint64_t begin = range.begin + in.read(encoding);
    const std::uint64_t length = in.read(encoding);
    const std::uint64_t pad = in.read(encoding);
    in.read(DW_EH_PE_uleb128);  // the action
    if (call - begin < length && pad != 0) return base + pad;
  }
  return std::nullopt;
}

}  // namespace ptsb::symbols
