// Makes a SourceMap of what the debug information says, and of the symbols and the code where it
// says nothing.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sideband/source_map.hpp"
#include "symbols/function_table.hpp"

namespace ptsb::symbols {

class SourceMapBuilder {
 public:
  SourceMapBuilder(const CodeFile& code, const code::ElfFile& elf, const FunctionTable& functions)
      : code_(code), elf_(elf), functions_(functions) {}

  // Each gives an index.
  std::uint32_t add_file(const std::string& path);
  // Its name is mangled only if the debug information has that. Its entry may be in other code.
  std::uint32_t add_copy(SourceMap::Copy copy);
  // Without a copy, the range belongs to the symbol that holds it.
  void add_range(std::uint64_t begin, std::uint64_t end, SourceMap::Line line,
                 std::optional<std::uint32_t> copy);

  SourceMap finish() &&;

 private:
  std::uint32_t copy_of_symbol_at(std::uint64_t address, SourceMap::Line line);
  void settle_entries();
  void settle_names();
  void find_branches();

  const CodeFile& code_;
  const code::ElfFile& elf_;
  const FunctionTable& functions_;
  SourceMap map_;
  std::map<std::string, std::uint32_t> files_;
  std::map<const FunctionTable::Entry*, std::uint32_t> symbol_copies_;
};

}  // namespace ptsb::symbols
