#include "symbols/unit_scopes.hpp"

#include <dwarf.h>

#include "symbols/demangle.hpp"

namespace ptsb::symbols {

bool has_addresses(Dwarf_Die entry) {
  return dwarf_hasattr(&entry, DW_AT_high_pc) != 0 || dwarf_hasattr(&entry, DW_AT_ranges) != 0;
}

std::vector<CodeSpan> live_spans(Dwarf_Die entry, const SplitUnit* split, const LiveCode& live) {
  std::vector<CodeSpan> spans;
  Dwarf_Addr base = split != nullptr ? split->base_address : 0, begin = 0, end = 0;
  for (std::ptrdiff_t at = split != nullptr ? split->range_list(entry) : 0;
       at >= 0 && (at = dwarf_ranges(&entry, at, &base, &begin, &end)) > 0;) {
    if (begin < end && live.starts_at(begin)) spans.push_back({begin, end});
  }
  return spans;
}

const std::string& UnitScopes::Scope::function() {
  if (name) return *name;
  const std::string_view linked = linked_name();
  return name.emplace(is_mangled(linked) ? demangle(linked) : std::string(linked));
}

std::string_view UnitScopes::Scope::linked_name() const {
  std::string_view linked = text_attribute(die, DW_AT_linkage_name);
  if (linked.empty()) linked = text_attribute(die, DW_AT_MIPS_linkage_name);
  // Any other linkage name is an alias for the assembler, such as glibc's __GI_malloc.
  return is_mangled(linked) ? linked : text_attribute(die, DW_AT_name);
}

UnitScopes::UnitScopes(Dwarf_Die unit, const SplitUnit* split, const LiveCode& live)
    : split_(split), live_(live) {
  read_children(split != nullptr ? split->die : unit, {}, 0);
}

void UnitScopes::read_children(Dwarf_Die parent, Enclosing enclosing, int depth) {
  constexpr int deepest = 512;
  Dwarf_Die child;
  if (depth > deepest || dwarf_child(&parent, &child) != 0) return;
  do {
    // A sibling link that leads into the children would double the work at each level.
    if (dwarf_dieoffset(&child) <= read_up_to_) return;
    read_up_to_ = dwarf_dieoffset(&child);
    const int tag = dwarf_tag(&child);
    Enclosing inner = enclosing;
    if (tag == DW_TAG_subprogram) inner = add_scope(child, std::nullopt);
    // The calls in a discarded function keep their offsets from 0, which can reach live code.
    if (tag == DW_TAG_inlined_subroutine && !enclosing.is_discarded) {
      inner.scope = add_scope(child, enclosing.scope).scope;
    }
    read_children(child, inner, depth + 1);
  } while (dwarf_siblingof(&child, &child) == 0);
}

UnitScopes::Enclosing UnitScopes::add_scope(Dwarf_Die die,
                                            std::optional<std::size_t> inlined_into) {
  const std::size_t index = scopes_.size();
  Scope& scope = scopes_.emplace_back(Scope{die, inlined_into});
  if (inlined_into) {
    scope.call_file = number_attribute(die, DW_AT_call_file).value_or(UINT64_MAX);
    scope.call_line =
        static_cast<std::uint32_t>(number_attribute(die, DW_AT_call_line).value_or(0));
  }
  if (!has_addresses(die)) return {index};
  const std::vector<CodeSpan> spans = live_spans(die, split_, live_);
  for (const CodeSpan& span : spans) ranges_.add(span.begin, span.end, index);
  // A function that has a cold part lists that second.
  if (!spans.empty() && dwarf_entrypc(&die, &scope.entry) != 0) scope.entry = spans.front().begin;
  return {index, spans.empty()};
}

}  // namespace ptsb::symbols
