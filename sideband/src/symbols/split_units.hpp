// With -gsplit-dwarf, a program holds only a skeleton of each unit. The entries for its functions
// are in a .dwo file, or in a .dwp package of many. libdw would look for the first outside the
// sysroot, and reads the second only from elfutils 0.191 on.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "symbols/dwarf_entries.hpp"

namespace ptsb::symbols {

// Nothing if the unit is no skeleton.
std::optional<code::SplitUnitName> split_unit_name(Dwarf_Die unit);

struct SplitUnit {
  // Where dwarf_ranges() must start for an entry of this unit. At 0 it would not know the
  // skeleton's base address, so 0 is only for an entry with no list of ranges.
  [[nodiscard]] std::ptrdiff_t range_list(Dwarf_Die entry) const;

  code::DebugPart source;
  DwarfEntries entries;
  Dwarf_Die die{};
  std::uint64_t base_address = 0;
  std::uint64_t ranges_base = 0;  // added to an offset into .debug_ranges
};

class SplitUnits {
 public:
  // `skeletons` are the sections of `code`, or of its debug file.
  SplitUnits(const code::CodeFinder& finder, const CodeFile& code, const EntrySections& skeletons)
      : finder_(finder), code_(code), skeletons_(skeletons) {}

  struct Found {
    std::unique_ptr<SplitUnit> unit;
    const code::File* refused = nullptr;  // a file of the right name that does not hold it
  };
  Found find(Dwarf_Die skeleton, const code::SplitUnitName& name);

 private:
  // A .dwo or .dwp file.
  struct Holder {
    DebugSections file;
    EntrySections sections{};
    std::map<std::uint64_t, EntrySections> index{};  // of a package, by the units' ids
  };
  Holder& holder(const code::File& file);
  std::unique_ptr<SplitUnit> join(Dwarf_Die skeleton, std::uint64_t id,
                                  const code::DebugPart& source, EntrySections sections);

  const code::CodeFinder& finder_;
  const CodeFile& code_;
  const EntrySections& skeletons_;
  std::optional<std::vector<code::DebugPart>> packages_;
  std::map<const code::File*, Holder> holders_;
  std::vector<std::uint8_t> padded_ranges_;
};

}  // namespace ptsb::symbols
