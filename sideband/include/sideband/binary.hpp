// A program or a library that the user names, apart from any recording.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sideband/symbols.hpp"

namespace ptsb {

// Addresses are those of Symbols::elf_address(). Cheap to copy, and safe to use from several
// threads.
class PTSB_EXPORT Binary {
 public:
  struct Section {
    std::string_view name;  // untrusted bytes that live as long as the Binary
    Address begin{}, end{};
  };

  // Fails unless it is a linked ELF file with its code.
  static pevent::Result<Binary> open(const std::string& path);

  [[nodiscard]] const std::string& path() const { return path_; }
  // In hex; empty if it has none.
  [[nodiscard]] std::string build_id() const;
  // Whether it has this id, which is in hex, and may be cut or padded as perf does.
  [[nodiscard]] bool has_build_id(std::string_view id) const;
  // Whether a recording's file has the same build id; or if either has none, the same code at the
  // same addresses. One of the two may be stripped.
  [[nodiscard]] bool is_same_build(const CodeFile& file) const;

  [[nodiscard]] std::vector<Section> sections() const;
  // Sorted. They come from its symbols and its unwind tables.
  [[nodiscard]] std::vector<Address> function_starts() const;
  [[nodiscard]] SourceMap source_map() const { return symbols_.source_map(*file_); }
  // The causes of names and lines that are lost.
  [[nodiscard]] std::vector<std::string> warnings() const { return recording_.warnings(); }

 private:
  Binary(std::string path, const Recording& recording, const CodeFile& file);

  std::string path_;
  Recording recording_;  // has no trace, and maps only this file
  Symbols symbols_;
  const CodeFile* file_;
};

}  // namespace ptsb
