// The contents of an ELF file's debug sections, unpacked if they are compressed.
#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "code/code_finder.hpp"
#include "code/files.hpp"

namespace ptsb::symbols {

// What it returns lives as long as it does. A section that cannot be unpacked is empty, and the
// finder gets a warning.
class DebugSections {
 public:
  // `file` must be an ELF file.
  DebugSections(const code::CodeFinder& finder, const code::File& file)
      : finder_(finder), file_(file) {}

  [[nodiscard]] const code::File& file() const { return file_; }

  // A name such as ".debug_info" also finds the older ".zdebug_info".
  std::vector<pevent::Bytes> all_named(std::string_view name);
  // The first of those; empty if there is none.
  pevent::Bytes named(std::string_view name);
  // The ELF file in .gnu_debugdata, which holds the symbols that were stripped.
  std::optional<code::ElfFile> mini_debug_info();

 private:
  pevent::Bytes contents(const code::ElfFile::Section& section);

  const code::CodeFinder& finder_;
  const code::File& file_;
  std::map<const code::ElfFile::Section*, std::vector<std::uint8_t>> unpacked_;
};

}  // namespace ptsb::symbols
