// One unit's table of source lines. libdw sorts the rows of all sequences into one list, in which
// those of discarded functions cannot be told from the live ones that they overlap.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "symbols/address_ranges.hpp"
#include "symbols/dwarf_entries.hpp"

namespace ptsb::symbols {

// Views point into the sections.
class LineTable {
 public:
  struct Row {
    std::uint64_t address = 0;
    std::uint32_t file = 0, line = 0;
  };
  // The rows of contiguous code, by address. The last one only marks the end.
  using Sequence = std::vector<Row>;

  // Reads the table at `offset` in .debug_line, up to any damage.
  LineTable(const EntrySections& sections, std::uint64_t offset, const LiveCode& live);

  [[nodiscard]] bool is_whole() const { return whole_; }
  [[nodiscard]] const std::vector<Sequence>& sequences() const { return sequences_; }
  // Null if no live sequence holds the address.
  [[nodiscard]] const Row* find(std::uint64_t address) const;
  // `folder` is the one in which the unit was compiled. "??" if there is no such file.
  [[nodiscard]] std::string path_of(std::uint64_t file, std::string_view folder) const;

 private:
  class Reader;
  struct Name {
    std::string_view text;
    std::uint64_t folder = 0;
  };

  bool whole_ = false;
  std::vector<Name> folders_, files_;
  std::vector<Sequence> sequences_;
  AddressRanges ranges_;
};

}  // namespace ptsb::symbols
