// Names and source lines for the code that ran.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sideband/recording.hpp"
#include "sideband/source_map.hpp"

namespace ptsb {

// An instruction, both in memory and in its file. Without a file, only the address is known.
struct CodePoint {
  Address address{};
  const CodeFile* file = nullptr;
  std::uint64_t offset = 0;
  Pid process = no_pid;  // whose perf map file names code that is in no file

  friend CodePoint operator+(const CodePoint& point, std::uint64_t bytes) {
    return {point.address + bytes, point.file, point.offset + bytes, point.process};
  }
};

inline CodePoint first_instruction(const Run& run, Pid process = no_pid) {
  return {run.address, run.block->file, run.block->offset, process};
}
inline CodePoint last_instruction(const Run& run, Pid process = no_pid) {
  return first_instruction(run, process) + run.block->last_offset();
}

// Lives as long as the Symbols that found it.
struct Function {
  std::string name;    // demangled; untrusted bytes
  bool named = false;  // if not, `name` is made of the file's name and an address in it
};

struct Symbol {
  const Function* function = nullptr;  // never null in an answer
  std::uint64_t offset = 0;            // of the instruction, in the function
};

// All text is untrusted bytes.
struct SourceLine {
  std::string function;
  std::string file;  // with the folder that it was compiled in; "??" if it is not known
  std::uint32_t line = 0;
};

// Reads symbol tables, debug files, jitdumps, perf map files and kallsyms, each when it is first
// needed. Safe to use from several threads.
class PTSB_EXPORT Symbols {
 public:
  explicit Symbols(const Recording& recording);

  [[nodiscard]] Symbol symbol(const CodePoint& point) const;
  // The line of the instruction, then each line that it was inlined at, outwards. Empty without
  // debug information.
  [[nodiscard]] std::vector<SourceLine> source(const CodePoint& point) const;
  // The address that the file was linked for, as objdump and addr2line know it. None for code that
  // is in no linked ELF file.
  [[nodiscard]] std::optional<Address> elf_address(const CodePoint& point) const;
  // Reads the names and lines of a file of this recording now, and says whether it has any line.
  // Whenever they are read, Recording::warnings() gets the cause of any that are lost.
  [[nodiscard]] bool read_debug_info(const CodeFile& file) const;
  // Reads all of a file's DWARF, at each call. Empty for code that is in no linked ELF file.
  [[nodiscard]] SourceMap source_map(const CodeFile& file) const;

  class Index;  // private to the library

 private:
  explicit Symbols(std::shared_ptr<Index> index) : index_(std::move(index)) {}
  std::shared_ptr<Index> index_;
};

}  // namespace ptsb
