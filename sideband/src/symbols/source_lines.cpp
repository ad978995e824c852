#include "symbols/source_lines.hpp"

#include <dwarf.h>
#include <fmt/core.h>

#include <deque>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include "code/debug_files.hpp"
#include "symbols/line_table.hpp"
#include "symbols/source_map_builder.hpp"
#include "symbols/unit_scopes.hpp"

namespace ptsb::symbols {

class SourceLines::Units {
 public:
  Units(const code::CodeFinder& finder, const CodeFile& code, const code::File& dwarf)
      : finder_(finder),
        sections_(finder, dwarf),
        live_(*dwarf.elf),
        entries_(EntrySections::of(sections_)),
        split_units_(finder, code, entries_.sections()) {
    if (!entries_.sections().info.empty()) add_shared_entries(dwarf);
    const DwarfEntries::Units listed = entries_.units();
    if (listed.damaged_at) warn_of_damage(".debug_info", *listed.damaged_at);
    // Each unit that uses an inline function may claim it. The linker kept the first one's code.
    for (std::size_t at = listed.dies.size(); at-- > 0;) add_unit(listed.dies[at]);
  }

  std::vector<SourceLine> find(std::uint64_t address) {
    const auto index = ranges_.find(address);
    if (!index) return {};
    Unit& unit = units_[*index];
    const LineTable& table = table_at(unit.table_offset);
    const LineTable::Row* const row = table.find(address);
    if (row == nullptr) return {};

    std::vector<SourceLine> lines;
    lines.push_back({.file = table.path_of(row->file, unit.folder), .line = row->line});
    UnitScopes& scopes = scopes_of(unit);
    for (auto* scope = scopes.innermost_at(address); scope != nullptr;
         scope = scopes.caller_of(*scope)) {
      lines.back().function = scope->function();
      if (!scope->inlined_into) break;
      lines.push_back(
          {.file = table.path_of(scope->call_file, unit.folder), .line = scope->call_line});
    }
    return lines;
  }

  bool read_all() {
    find_all_split_units();
    bool has_lines = false;
    for (const Unit& unit : units_) has_lines |= !table_at(unit.table_offset).sequences().empty();
    return has_lines;
  }

  void list(SourceMapBuilder& builder) {
    for (std::size_t index = units_.size(); index-- > 0;) {
      Unit& unit = units_[index];
      const LineTable& table = table_at(unit.table_offset);
      Listing listing{builder, unit};
      for (const LineTable::Sequence& rows : table.sequences()) {
        for (std::size_t at = 0; at + 1 < rows.size(); ++at) {
          const LineTable::Row& row = rows[at];
          if (ranges_.find(row.address) != index || table.find(row.address) != &row) continue;
          builder.add_range(row.address, rows[at + 1].address,
                            {listed_file(listing, table, row.file, unit.folder), row.line},
                            listed_copy(listing, scopes_of(unit).innermost_at(row.address)));
        }
      }
    }
  }

  std::vector<code::DebugPart> split_files() {
    find_all_split_units();
    std::vector<code::DebugPart> files;
    std::set<const code::File*> seen;
    for (Unit& unit : units_) {
      const SplitUnit* const split = split_unit_of(unit);
      if (split != nullptr && seen.insert(split->source.file).second) {
        files.push_back(split->source);
      }
    }
    return files;
  }

 private:
  struct Unit {
    Dwarf_Die die{};
    std::string_view folder;
    std::uint64_t table_offset = 0;
    std::optional<code::SplitUnitName> split_name;
    std::optional<SplitUnits::Found> split{};
    std::optional<UnitScopes> scopes{};
  };

  // What the builder has got from one unit.
  struct Listing {
    SourceMapBuilder& builder;
    Unit& unit;
    std::map<std::pair<const LineTable*, std::uint64_t>, std::uint32_t> files{};
    std::map<const UnitScopes::Scope*, std::uint32_t> copies{};
  };

  static std::uint32_t listed_file(Listing& listing, const LineTable& table, std::uint64_t file,
                                   std::string_view folder) {
    const auto [at, is_new] = listing.files.try_emplace({&table, file});
    if (is_new) at->second = listing.builder.add_file(table.path_of(file, folder));
    return at->second;
  }

  std::optional<std::uint32_t> listed_copy(Listing& listing, const UnitScopes::Scope* scope) {
    if (scope == nullptr) return {};
    if (const auto known = listing.copies.find(scope); known != listing.copies.end()) {
      return known->second;
    }
    Unit& unit = listing.unit;
    SourceMap::Copy copy{.name = std::string(scope->linked_name()),
                         .declared = declaration(listing, scope->die),
                         .entry = Address{scope->entry},
                         .inlined_into = listed_copy(listing, scopes_of(unit).caller_of(*scope))};
    if (copy.inlined_into) {
      copy.called_at = {
          listed_file(listing, table_at(unit.table_offset), scope->call_file, unit.folder),
          scope->call_line};
    }
    return listing.copies[scope] = listing.builder.add_copy(std::move(copy));
  }

  // After link-time optimization, the declaration is in another unit, which numbers its own files.
  SourceMap::Line declaration(Listing& listing, Dwarf_Die die) {
    Dwarf_Attribute attribute;
    Dwarf_Word file = 0;
    int line = 0;
    if (dwarf_decl_line(&die, &line) != 0 ||
        dwarf_formudata(dwarf_attr_integrate(&die, DW_AT_decl_file, &attribute), &file) != 0) {
      return {};
    }
    std::optional<std::uint64_t> table_offset = listing.unit.table_offset;
    std::string_view folder = listing.unit.folder;
    if (attribute.cu != die.cu) {
      Dwarf_Die other;
      if (dwarf_cu_getdwarf(attribute.cu) != entries_.get() ||
          dwarf_cu_die(attribute.cu, &other, nullptr, nullptr, nullptr, nullptr, nullptr,
                       nullptr) == nullptr) {
        return {};
      }
      table_offset = number_attribute(other, DW_AT_stmt_list);
      if (const auto own = text_attribute(other, DW_AT_comp_dir); !own.empty()) folder = own;
    }
    if (!table_offset) return {};
    return {listed_file(listing, table_at(*table_offset), file, folder),
            static_cast<std::uint32_t>(line)};
  }

  void add_shared_entries(const code::File& dwarf) {
    if (const code::File* const shared = finder_.shared_debug_file(dwarf)) {
      shared_entries_.emplace(EntrySections::of(shared_sections_.emplace(finder_, *shared)));
      dwarf_setalt(entries_.get(), shared_entries_->get());
    } else if (const auto link = code::shared_debug_link(dwarf)) {
      finder_.warn(
          fmt::format("{}: source lines lack names and folders, since its dwz file {} is not found",
                      dwarf.path, link->name));
    }
  }

  // Each unit's own ranges are read, since clang writes no .debug_aranges.
  void add_unit(Dwarf_Die die) {
    if (dwarf_hasattr(&die, DW_AT_stmt_list) == 0 || dwarf_tag(&die) == DW_TAG_partial_unit) return;
    const std::uint64_t table_offset =
        number_attribute(die, DW_AT_stmt_list).value_or(entries_.sections().line.size());
    std::vector<CodeSpan> spans = live_spans(die, nullptr, live_);
    // A unit need not say where its code is, and those of `perf inject --jit` do not.
    if (!has_addresses(die) && !tables_.contains(table_offset)) {
      for (const LineTable::Sequence& rows : table_at(table_offset).sequences()) {
        spans.push_back({rows.front().address, rows.back().address});
      }
    }
    if (spans.empty()) return;
    for (const CodeSpan& span : spans) ranges_.add(span.begin, span.end, units_.size());
    units_.push_back(
        {die, text_attribute(die, DW_AT_comp_dir), table_offset, split_unit_name(die)});
  }

  const LineTable& table_at(std::uint64_t offset) {
    const auto [at, is_new] = tables_.try_emplace(offset, entries_.sections(), offset, live_);
    if (is_new && !at->second.is_whole()) warn_of_damage(".debug_line", offset);
    return at->second;
  }

  UnitScopes& scopes_of(Unit& unit) {
    if (unit.scopes) return *unit.scopes;
    const SplitUnit* const split = split_unit_of(unit);
    if (unit.split_name && split == nullptr) find_all_split_units();
    return unit.scopes.emplace(unit.die, split, live_);
  }

  const SplitUnit* split_unit_of(Unit& unit) {
    if (!unit.split_name) return nullptr;
    if (!unit.split) unit.split = split_units_.find(unit.die, *unit.split_name);
    return unit.split->unit.get();
  }

  // Gives one warning for all that are missing, which is the same whichever was needed first.
  void find_all_split_units() {
    if (std::exchange(has_found_all_, true)) return;
    std::size_t missing = 0;
    std::string example;
    for (Unit& unit : units_) {
      if (split_unit_of(unit) != nullptr || !unit.split_name || !unit.split) continue;
      ++missing;
      example = (std::filesystem::path(unit.folder) / unit.split_name->file).string();
      if (const code::File* const refused = unit.split->refused) {
        example += fmt::format(" ({} is damaged or of another build)", refused->path);
      }
    }
    if (missing == 0) return;
    finder_.warn(fmt::format(
        "{}: inlined functions are missing, since it was built with -gsplit-dwarf and {}{} not "
        "found; put the .dwo files at their paths or beside the program, or a .dwp file beside it",
        sections_.file().path, example,
        missing == 1 ? " is" : fmt::format(" and {} more are", missing - 1)));
  }

  void warn_of_damage(std::string_view section, std::uint64_t offset) const {
    finder_.warn(fmt::format("{}: source lines are missing, since {} is damaged at offset {}",
                             sections_.file().path, section, offset));
  }

  const code::CodeFinder& finder_;
  DebugSections sections_;
  LiveCode live_;
  std::optional<DebugSections> shared_sections_;
  std::optional<DwarfEntries> shared_entries_;
  DwarfEntries entries_;
  SplitUnits split_units_;
  std::deque<Unit> units_;  // those with live code, last first
  AddressRanges ranges_;
  std::map<std::uint64_t, LineTable> tables_;
  bool has_found_all_ = false;
};

SourceLines::SourceLines(const code::CodeFinder& finder, const CodeFile& code,
                         const code::File* debug)
    : units_(std::make_unique<Units>(finder, code,
                                     code::dwarf_holder(*finder.found_file(code).source, debug))) {}

SourceLines::~SourceLines() = default;

std::vector<SourceLine> SourceLines::find(std::uint64_t address) { return units_->find(address); }

bool SourceLines::read_all() { return units_->read_all(); }

void SourceLines::list(SourceMapBuilder& builder) { units_->list(builder); }

std::vector<code::DebugPart> SourceLines::split_files() { return units_->split_files(); }

}  // namespace ptsb::symbols
