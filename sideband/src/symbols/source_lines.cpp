#include "symbols/source_lines.hpp"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <map>

#include "symbols/demangle.hpp"
#include "symbols/function_table.hpp"

namespace ptsb::symbols {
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
  if (linked != nullptr &&
      (std::string_view(linked).starts_with("_Z") || std::string_view(linked).starts_with("_R")))
    return demangle(linked);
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

using OwnedElf = std::unique_ptr<Elf, decltype(&elf_end)>;
using OwnedDwarf = std::unique_ptr<Dwarf, decltype(&dwarf_end)>;

// libdw's own handler ends the program. The GNU attribute is part of the type that libdw wants.
__attribute__((noreturn)) void throw_bad_alloc() { throw std::bad_alloc(); }

// libelf reads the debug sections into memory of its own, as a mapping could raise SIGBUS.
class FileDwarf {
 public:
  explicit FileDwarf(const code::File* file) {
    if (file == nullptr) return;
    file->mapping->lend_descriptor([this](int descriptor) { read(descriptor); });
  }
  [[nodiscard]] Dwarf* get() const { return dwarf_.get(); }

 private:
  void read(int descriptor) {
    errno = 0;
    elf_.reset(elf_begin(descriptor, ELF_C_READ, nullptr));
    if (elf_) dwarf_.reset(dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr));
    // libdw passes over a section that it has no memory for.
    if (errno == ENOMEM) throw std::bad_alloc();
    if (!dwarf_) return;
    elf_cntl(elf_.get(), ELF_C_FDDONE);
    dwarf_new_oom_handler(dwarf_.get(), throw_bad_alloc);
  }

  OwnedElf elf_{nullptr, &elf_end};
  OwnedDwarf dwarf_{nullptr, &dwarf_end};
};

// A minimal DWARF file, given to libdw when there is no dwz file. Otherwise libdw would look for
// one by name on this machine, and could hang on a FIFO or take names from another build.
class EmptyDwarf {
 public:
  EmptyDwarf() {
    if (!dwarf_) throw std::bad_alloc();
  }
  [[nodiscard]] Dwarf* get() const { return dwarf_.get(); }

 private:
  // Its one section holds its own name, and so serves as the table of names too.
  struct Image {
    Elf64_Ehdr header{
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
                    std::endian::native == std::endian::little ? ELFDATA2LSB : ELFDATA2MSB,
                    EV_CURRENT},
        .e_shoff = sizeof(Elf64_Ehdr),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = 2,
        .e_shstrndx = 1};
    std::array<Elf64_Shdr, 2> sections{{{},
                                        {.sh_type = SHT_STRTAB,
                                         .sh_offset = sizeof header + sizeof sections,
                                         .sh_size = sizeof name}}};
    std::array<char, 12> name{".debug_line"};
  } image_;
  OwnedElf elf_{elf_memory(reinterpret_cast<char*>(&image_), sizeof image_), &elf_end};
  OwnedDwarf dwarf_{dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr), &dwarf_end};
};

}  // namespace

struct SourceLines::State {
  FileDwarf shared, dwarf;
  EmptyDwarf nothing{};
  std::vector<CompilationUnit> units{};
  DieRanges ranges{};
};

SourceLines::SourceLines(const code::File& file, const code::File* shared)
    : state_(new State{FileDwarf(shared), FileDwarf(&file)}) {
  Dwarf* const dwarf = state_->dwarf.get();
  if (dwarf == nullptr) return;
  Dwarf* const alternate = state_->shared.get();
  if (alternate != nullptr) dwarf_setalt(alternate, state_->nothing.get());
  dwarf_setalt(dwarf, alternate != nullptr ? alternate : state_->nothing.get());

  // Each unit's own ranges are read, since clang writes no .debug_aranges.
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

}  // namespace ptsb::symbols
