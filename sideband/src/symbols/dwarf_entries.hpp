// Gives libdw the sections that hold debug entries. It never sees a file, so it cannot open others
// by names of its own choice, and the sections may be unpacked or be parts of a package.
#pragma once

#include <elfutils/libdw.h>

#include <memory>
#include <optional>
#include <vector>

#include "symbols/debug_sections.hpp"

namespace ptsb::symbols {

struct EntrySections {
  // `suffix` is ".dwo" for split units.
  static EntrySections of(DebugSections& file, const std::string& suffix = "");

  pevent::Bytes info, abbrev, str, str_offsets, line_str, line, addr, ranges, rnglists;
};

// The sections must outlive it.
class DwarfEntries {
 public:
  explicit DwarfEntries(const EntrySections& sections);

  [[nodiscard]] Dwarf* get() const { return dwarf_.get(); }
  [[nodiscard]] const EntrySections& sections() const { return sections_; }

  struct Units {
    std::vector<Dwarf_Die> dies;          // each unit's first entry, without units of types
    std::optional<Dwarf_Off> damaged_at;  // in `info`; later units are lost
  };
  [[nodiscard]] Units units() const;

 private:
  EntrySections sections_;
  std::vector<char> headers_;
  std::unique_ptr<Elf, decltype(&elf_end)> elf_{nullptr, &elf_end};
  std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf_{nullptr, &dwarf_end};
};

// Also from the entry that this one is an instance or a definition of. Empty if there is none.
std::string_view text_attribute(Dwarf_Die die, unsigned name);
std::optional<std::uint64_t> number_attribute(Dwarf_Die die, unsigned name);

}  // namespace ptsb::symbols
