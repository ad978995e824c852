// Which function an address lies in.
#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "code/elf_file.hpp"
#include "symbols/symbol_index.hpp"
#include "symbols/unwind_tables.hpp"

namespace ptsb::symbols {

Role role_of(std::string_view name);
// For "f.cold" or "f.cold.2", "f". Otherwise empty.
std::string_view split_from(std::string_view name);

// Names are demangled when they are first looked up. Not safe to use from several threads.
class FunctionTable {
 public:
  struct Entry {
    std::uint64_t begin = 0;
    std::uint64_t size = 0;  // 0: up to the next entry, if it has a name
    std::string_view name;   // may be empty; must outlive the table
    Role role = Role::ordinary;
    int rank = 0;  // of two entries at one address, the lower one names it
  };

  // Code without a name is called `label`@ADDRESS.
  FunctionTable(std::string label, std::vector<Entry> entries);

  Position find(std::uint64_t address);
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  // Null between functions.
  [[nodiscard]] const Entry* entry_at(std::uint64_t address) const;
  // A function with a made-up name, for a call into code without symbols.
  const Function* called_at(std::uint64_t address);

 private:
  [[nodiscard]] std::vector<Entry>::const_iterator first_after(std::uint64_t address) const;
  const Routine& routine_of(const Entry& entry);
  const Entry* entry_named(std::string_view name);
  [[nodiscard]] std::string made_up_name(std::uint64_t address) const;

  std::string label_;
  std::vector<Entry> entries_;                                 // by address, with no overlap
  std::unordered_map<std::string_view, std::size_t> by_name_;  // filled when a cold part needs it
  std::map<std::uint64_t, Routine> routines_;
  std::map<std::uint64_t, Function> called_;
};

// `debug` is the separate debug file or the MiniDebugInfo, or null.
std::vector<FunctionTable::Entry> functions_of(const code::ElfFile& elf, pevent::Bytes file,
                                               const code::ElfFile* debug,
                                               const std::vector<UnwindRange>& ranges);
// The lines of a /tmp/perf-PID.map. Of two that overlap, the later one counts.
std::vector<FunctionTable::Entry> functions_of_perf_map(std::string_view text);

}  // namespace ptsb::symbols
