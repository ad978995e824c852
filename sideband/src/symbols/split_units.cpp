#include "symbols/split_units.hpp"

#include "symbols/encoded_reader.hpp"

namespace ptsb::symbols {
namespace {

// Goes before .debug_ranges, so that no list starts at 0.
constexpr std::size_t ranges_padding = 16;

struct UnitHeader {
  Dwarf_Half version = 0;
  std::uint8_t offset_size = 0;
  std::uint64_t id = 0;
};

UnitHeader header_of(const Dwarf_Die& entry) {
  UnitHeader header;
  dwarf_cu_info(entry.cu, &header.version, nullptr, nullptr, nullptr, &header.id, nullptr,
                &header.offset_size);
  return header;
}

// The member that a column of a package's index is for, or null.
pevent::Bytes EntrySections::*column_member(std::uint64_t column, std::uint64_t version) {
  if (column == DW_SECT_INFO) return &EntrySections::info;
  if (column == DW_SECT_ABBREV) return &EntrySections::abbrev;
  if (column == DW_SECT_STR_OFFSETS) return &EntrySections::str_offsets;
  return column == DW_SECT_RNGLISTS && version == 5 ? &EntrySections::rnglists : nullptr;
}

// Each unit's parts of a package's sections. The format is that of section 7.3.5.3 of DWARF 5.
std::map<std::uint64_t, EntrySections> read_package_index(pevent::Bytes index,
                                                          const EntrySections& whole) {
  constexpr std::uint64_t most_columns = 16;
  EncodedReader in(index);
  const std::uint64_t version = in.fixed(4), columns = in.fixed(4), rows = in.fixed(4),
                      slots = in.fixed(4);
  if ((version != 2 && version != 5) || columns > most_columns) return {};
  const std::uint64_t row_size = 4 * columns;
  EncodedReader ids(in.take(8 * slots)), row_numbers(in.take(4 * slots));
  const pevent::Bytes heading = in.take(row_size), all_offsets = in.take(rows * row_size),
                      all_sizes = in.take(rows * row_size);

  std::map<std::uint64_t, EntrySections> units;
  while (in.good() && ids.left() != 0) {
    const std::uint64_t id = ids.fixed(8), row = row_numbers.fixed(4);
    if (row == 0 || row > rows) continue;
    EntrySections& unit = units[id] = whole;
    EncodedReader offsets(all_offsets.subspan((row - 1) * row_size));
    EncodedReader sizes(all_sizes.subspan((row - 1) * row_size));
    for (EncodedReader kinds(heading); kinds.left() != 0;) {
      const auto member = column_member(kinds.fixed(4), version);
      const std::uint64_t offset = offsets.fixed(4), size = sizes.fixed(4);
      if (member != nullptr)
        unit.*member = EncodedReader(bytes_from(whole.*member, offset)).take(size);
    }
  }
  return units;
}

}  // namespace

std::optional<code::SplitUnitName> split_unit_name(Dwarf_Die unit) {
  std::string_view file = text_attribute(unit, DW_AT_dwo_name);
  if (file.empty()) file = text_attribute(unit, DW_AT_GNU_dwo_name);
  if (file.empty()) return {};
  return code::SplitUnitName{text_attribute(unit, DW_AT_comp_dir), file, header_of(unit).id};
}

std::ptrdiff_t SplitUnit::range_list(Dwarf_Die entry) const {
  Dwarf_Attribute attribute;
  const auto value = number_attribute(entry, DW_AT_ranges);
  if (!value) return 0;
  if (dwarf_whatform(dwarf_attr(&entry, DW_AT_ranges, &attribute)) != DW_FORM_rnglistx) {
    return static_cast<std::ptrdiff_t>(ranges_base + *value);
  }
  // The value is an index into the offsets that follow the section's header.
  const std::uint64_t offset_size = header_of(entry).offset_size;
  const std::uint64_t header_size = offset_size == 8 ? 20 : 12;
  EncodedReader in(bytes_from(entries.sections().rnglists, header_size + *value * offset_size));
  const std::uint64_t offset = in.fixed(offset_size);
  return in.good() ? static_cast<std::ptrdiff_t>(header_size + offset) : 0;
}

SplitUnits::Found SplitUnits::find(Dwarf_Die skeleton, const code::SplitUnitName& name) {
  Found found;
  if (!packages_) packages_ = finder_.dwarf_packages(code_);
  for (const code::DebugPart& package : *packages_) {
    const auto& index = holder(*package.file).index;
    const auto listed = index.find(name.id);
    if (listed != index.end()) found.unit = join(skeleton, name.id, package, listed->second);
    if (found.unit) return found;
    found.refused = package.file;
  }
  for (const code::DebugPart& dwo : finder_.split_unit_files(code_, name)) {
    Holder& one = holder(*dwo.file);
    EntrySections sections = one.sections;
    // g++ gives each unit of types a section of this name too.
    for (const pevent::Bytes info : one.file.all_named(".debug_info.dwo")) {
      sections.info = info;
      found.unit = join(skeleton, name.id, dwo, sections);
      if (found.unit) return found;
    }
    found.refused = dwo.file;
  }
  return found;
}

SplitUnits::Holder& SplitUnits::holder(const code::File& file) {
  if (const auto known = holders_.find(&file); known != holders_.end()) return known->second;
  Holder made{DebugSections(finder_, file)};
  made.sections = EntrySections::of(made.file, ".dwo");
  made.index = read_package_index(made.file.named(".debug_cu_index"), made.sections);
  return holders_.emplace(&file, std::move(made)).first->second;
}

// Addresses, and before DWARF 5 ranges too, stay with the skeleton, since the linker must set them.
std::unique_ptr<SplitUnit> SplitUnits::join(Dwarf_Die skeleton, std::uint64_t id,
                                            const code::DebugPart& source, EntrySections sections) {
  const bool is_standard = header_of(skeleton).version >= 5;
  sections.addr = bytes_from(
      skeletons_.addr,
      number_attribute(skeleton, is_standard ? DW_AT_addr_base : DW_AT_GNU_addr_base).value_or(0));
  if (sections.rnglists.empty()) sections.rnglists = skeletons_.rnglists;
  if (padded_ranges_.empty()) {
    padded_ranges_.resize(ranges_padding + skeletons_.ranges.size());
    std::ranges::copy(skeletons_.ranges, padded_ranges_.begin() + ranges_padding);
  }
  sections.ranges = padded_ranges_;

  auto unit = std::make_unique<SplitUnit>(SplitUnit{source, DwarfEntries(sections)});
  dwarf_lowpc(&skeleton, &unit->base_address);
  if (!is_standard) {
    unit->ranges_base =
        ranges_padding + number_attribute(skeleton, DW_AT_GNU_ranges_base).value_or(0);
  }
  for (const Dwarf_Die& die : unit->entries.units().dies) {
    unit->die = die;
    if (header_of(die).id == id) return unit;
  }
  return nullptr;
}

}  // namespace ptsb::symbols
