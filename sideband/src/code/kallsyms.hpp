// The kernel's symbols at their run-time addresses.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "code/elf_file.hpp"

namespace ptsb::code {

// Views point into the text or the file that it was made from.
class Kallsyms {
 public:
  struct Symbol {
    pevent::Address address{};
    std::string_view name;
    std::string_view module;  // without brackets; empty for the kernel proper
    char type = 'T';          // as nm prints it

    [[nodiscard]] bool is_global() const { return type >= 'A' && type <= 'Z'; }
  };

  Kallsyms() = default;
  explicit Kallsyms(std::vector<Symbol> symbols);
  // Skips lines that are no symbols, and symbols whose address was hidden.
  static Kallsyms parse(std::string_view text);
  // Why parse() found no symbol in a text, as the end of a sentence that starts with "it".
  static std::string_view why_empty(std::string_view text);
  static Kallsyms of_vmlinux(const ElfFile& vmlinux);

  // The symbols for a boot whose kernel lies `distance` higher (KASLR). Those of modules are
  // dropped, as modules move separately.
  [[nodiscard]] Kallsyms moved_by(std::uint64_t distance) &&;

  [[nodiscard]] const std::vector<Symbol>& all() const { return symbols_; }  // by address
  // The last function that starts at or before the address.
  [[nodiscard]] const Symbol* function_at(pevent::Address address) const;
  // Up to the next symbol. 0 if that is so far away that other code may lie between.
  [[nodiscard]] std::uint64_t size_of(const Symbol& function) const;
  // A global symbol comes before a local one.
  [[nodiscard]] std::optional<pevent::Address> address_of(std::string_view name) const;

 private:
  std::vector<Symbol> symbols_;
};

}  // namespace ptsb::code
