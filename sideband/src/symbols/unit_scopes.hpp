// The functions of one unit and the calls that were inlined into them, by address.
#pragma once

#include <string>
#include <vector>

#include "symbols/address_ranges.hpp"
#include "symbols/split_units.hpp"

namespace ptsb::symbols {

struct CodeSpan {
  std::uint64_t begin = 0, end = 0;
};

// Whether an entry describes code, even if that was discarded.
bool has_addresses(Dwarf_Die entry);
// An entry's code that is in the program. `split` is its unit if that is a split one, or null.
std::vector<CodeSpan> live_spans(Dwarf_Die entry, const SplitUnit* split, const LiveCode& live);

// Reads the unit's entries once.
class UnitScopes {
 public:
  // A function, or an inlined call of one.
  struct Scope {
    // Demangled when it is first asked for. May be empty.
    const std::string& function();
    // The mangled name, or else the plain one. May be empty.
    [[nodiscard]] std::string_view linked_name() const;

    Dwarf_Die die{};
    std::optional<std::size_t> inlined_into{};
    std::uint64_t call_file = 0;
    std::uint32_t call_line = 0;
    std::uint64_t entry = 0;  // where its code is entered; 0 if it has none
    std::optional<std::string> name{};
  };

  UnitScopes(Dwarf_Die unit, const SplitUnit* split, const LiveCode& live);

  // Each gives null if there is none.
  Scope* innermost_at(std::uint64_t address) { return at(ranges_.find(address)); }
  Scope* caller_of(const Scope& scope) { return at(scope.inlined_into); }

 private:
  // The function that entries lie in.
  struct Enclosing {
    std::optional<std::size_t> scope{};
    bool is_discarded = false;
  };
  void read_children(Dwarf_Die parent, Enclosing enclosing, int depth);
  Enclosing add_scope(Dwarf_Die die, std::optional<std::size_t> inlined_into);
  Scope* at(std::optional<std::size_t> index) { return index ? &scopes_[*index] : nullptr; }

  const SplitUnit* split_;
  const LiveCode& live_;
  std::vector<Scope> scopes_;
  AddressRanges ranges_;
  Dwarf_Off read_up_to_ = 0;
};

}  // namespace ptsb::symbols
