#include "report/symbols/source_lines.hpp"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <map>

#include "report/symbols/function_table.hpp"
#include "support/descriptor.hpp"

namespace ptsb::report {
namespace {

// The address ranges of debug entries. Where they nest, the one added last is found.
class DieRanges {
 public:
  void add(Dwarf_Die die, std::size_t id) {
    Dwarf_Addr base = 0, begin = 0, end = 0;
    for (std::ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &begin, &end)) > 0;) {
      if (begin == 0 || begin >= end) continue;  // the linker leaves 0 for code that it dropped
      const std::optional<std::size_t> after = find(end);
      starts_.erase(starts_.lower_bound(begin), starts_.upper_bound(end));
      starts_[begin] = id;
      starts_[end] = after;
    }
  }

  [[nodiscard]] std::optional<std::size_t> find(std::uint64_t address) const {
    const auto next = starts_.upper_bound(address);
    return next == starts_.begin() ? std::nullopt : std::prev(next)->second;
  }

 private:
  std::map<std::uint64_t, std::optional<std::size_t>> starts_;
};

// A function, or an inlined call of one.
struct Scope {
  Dwarf_Die die;
  std::optional<std::size_t> inlined_into;
};

struct CompilationUnit {
  Dwarf_Die die;
  bool is_read = false;
  std::vector<Scope> scopes{};
  DieRanges ranges{};
  Dwarf_Off read_up_to = 0;

  void read_scopes(Dwarf_Die parent, std::optional<std::size_t> scope, int depth) {
    constexpr int deepest = 512;
    Dwarf_Die child;
    if (depth > deepest || dwarf_child(&parent, &child) != 0) return;
    do {
      // A sibling link that leads into the children would double the work at each level.
      if (dwarf_dieoffset(&child) <= read_up_to) return;
      read_up_to = dwarf_dieoffset(&child);
      const int tag = dwarf_tag(&child);
      std::optional<std::size_t> inner = scope;
      if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) {
        inner = scopes.size();
        scopes.push_back({child, tag == DW_TAG_subprogram ? std::nullopt : scope});
        ranges.add(child, *inner);
      }
      read_scopes(child, inner, depth + 1);
    } while (dwarf_siblingof(&child, &child) == 0);
  }
};

const char* text_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
}

Dwarf_Word number_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(&die, name, &attribute), &value);
  return value;
}

std::string function_name(Dwarf_Die& die) {
  const char* const linked = text_attribute(die, DW_AT_linkage_name);
  if (linked != nullptr && std::string_view(linked).starts_with("_Z")) return demangle(linked);
  const char* const name = text_attribute(die, DW_AT_name);
  return name != nullptr ? name : "";
}

SourceLine call_site(Dwarf_Die& unit, Dwarf_Die& inlined) {
  Dwarf_Files* files = nullptr;
  const char* const file =
      dwarf_getsrcfiles(&unit, &files, nullptr) == 0
          ? dwarf_filesrc(files, number_attribute(inlined, DW_AT_call_file), nullptr, nullptr)
          : nullptr;
  return {.file = file != nullptr ? file : "??",
          .line = static_cast<std::uint32_t>(number_attribute(inlined, DW_AT_call_line))};
}

// dwz moves shared entries to another file. libdw opens whatever has that name on this machine: it
// would hang on a FIFO, and take its names from another build.
bool links_to_wrong_file(Dwarf* dwarf, const std::filesystem::path& path) {
  const char* name = nullptr;
  const void* wanted = nullptr;
  const ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &wanted);
  if (size == 0) return false;
  std::error_code ignored;
  if (size < 0 || is_other(std::filesystem::status(path.parent_path() / name, ignored)))
    return true;
  Dwarf* const shared = dwarf_getalt(dwarf);
  const void* found = nullptr;
  return shared != nullptr && (dwelf_elf_gnu_build_id(dwarf_getelf(shared), &found) != size ||
                               std::memcmp(found, wanted, static_cast<std::size_t>(size)) != 0);
}

}  // namespace

struct SourceLines::State {
  std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf{nullptr, &dwarf_end};
  std::vector<CompilationUnit> units;
  DieRanges ranges;
};

SourceLines::SourceLines(const std::string& path) : state_(std::make_unique<State>()) {
  // libdw maps the file, so the descriptor need not stay open.
  const pevent::support::Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (file) state_->dwarf.reset(dwarf_begin(file.get(), DWARF_C_READ));
  Dwarf* const dwarf = state_->dwarf.get();
  if (dwarf == nullptr) return;
  elf_cntl(dwarf_getelf(dwarf), ELF_C_FDDONE);
  if (links_to_wrong_file(dwarf, path)) return;

  // Not by .debug_aranges, which clang leaves out.
  Dwarf_Die die;
  for (Dwarf_CU* unit = nullptr;
       dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &die, nullptr) == 0;) {
    state_->ranges.add(die, state_->units.size());
    state_->units.push_back({die});
  }
}

SourceLines::~SourceLines() = default;

std::vector<SourceLine> SourceLines::find(std::uint64_t address) {
  const auto index = state_->ranges.find(address);
  if (!index) return {};
  CompilationUnit& unit = state_->units[*index];
  Dwarf_Line* const row = dwarf_getsrc_die(&unit.die, address);
  const char* const file = dwarf_linesrc(row, nullptr, nullptr);
  int line = 0;
  if (file == nullptr || dwarf_lineno(row, &line) != 0) return {};

  if (!std::exchange(unit.is_read, true)) unit.read_scopes(unit.die, std::nullopt, 0);
  std::vector<SourceLine> lines{{.file = file, .line = static_cast<std::uint32_t>(line)}};
  for (auto at = unit.ranges.find(address); at; at = unit.scopes[*at].inlined_into) {
    Scope& scope = unit.scopes[*at];
    lines.back().function = function_name(scope.die);
    if (scope.inlined_into) lines.push_back(call_site(unit.die, scope.die));
  }
  return lines;
}

}  // namespace ptsb::report
