// Source lines and inlined calls, from DWARF.
#pragma once

#include <memory>

#include "code/code_finder.hpp"
#include "sideband/symbols.hpp"

namespace ptsb::symbols {

class SourceMapBuilder;

// Each compilation unit is read when first needed. The finder gets a warning for whatever is
// damaged or not found. Not safe to use from several threads.
class SourceLines {
 public:
  // `code` must be an ELF file from this finder. `debug` is its separate debug file, or null.
  SourceLines(const code::CodeFinder& finder, const CodeFile& code, const code::File* debug);
  ~SourceLines();

  // `address` is the one that the file was linked for. A function's name may be empty.
  std::vector<SourceLine> find(std::uint64_t address);
  // Reads every unit's lines and finds its split unit. False if no code has a line.
  bool read_all();
  // Gives the builder all live code that has lines, as find() sees it.
  void list(SourceMapBuilder& builder);
  // The .dwo and .dwp files that hold its split units.
  std::vector<code::DebugPart> split_files();

 private:
  class Units;
  std::unique_ptr<Units> units_;
};

}  // namespace ptsb::symbols
