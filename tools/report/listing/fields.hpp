// The columns of a listing, as text or as JSON.
#pragma once

#include <optional>

#include "report/text.hpp"

namespace ptsb::report {

// In the order in which they are printed, with perf's names.
struct Fields {
  bool time = false, cpu = false, comm = false, pid = false, tid = false, ip = false;
  bool sym = false, symoff = false, dso = false, elfaddr = false;
  bool insnlen = false, insn = false, disasm = false, srcline = false;

  static Fields standard() { return {true, true, true, true, true, true, true, true, true}; }
  [[nodiscard]] bool describes_code() const {
    return sym || symoff || dso || elfaddr || insnlen || insn || disasm || srcline;
  }
  static std::string names();
  // Null if there is no field of this name.
  bool* find(std::string_view name);
};

// Formats a line in three parts, so that each can be cached for as long as it stays the same: the
// prefix with time, CPU and thread; the address; and what is known about the code there.
class FieldWriter {
 public:
  FieldWriter(const Symbols& symbols, const Fields& fields, bool json, const Palette& palette)
      : symbols_(symbols), fields_(fields), json_(json), palette_(palette) {}

  // The prefix is opening(), the time if it is a field, and after_time().
  [[nodiscard]] std::string opening(std::string_view type, Doubt doubt) const;
  [[nodiscard]] std::string after_time(const Place& place) const;

  // What follows the address. A part that is not empty starts with its separator.
  [[nodiscard]] std::string code(const CodePoint& point, Bytes instruction, Mode mode) const;
  // The same for the target of a branch.
  [[nodiscard]] std::string target(const CodePoint& point) const;

 private:
  [[nodiscard]] std::string symbol_and_file(const CodePoint& point,
                                            std::string_view key_prefix) const;
  [[nodiscard]] std::string elf_address(const CodePoint& point, std::string_view key_prefix) const;
  [[nodiscard]] std::string source(const CodePoint& point) const;

  Symbols symbols_;
  Fields fields_;
  bool json_;
  Palette palette_;
};

}  // namespace ptsb::report
