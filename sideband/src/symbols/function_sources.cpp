// Reads a FunctionTable's entries from ELF symbols, PLT stubs, unwind tables and perf maps.
#include <elf.h>

#include <algorithm>
#include <cstring>

#include "support/lines.hpp"
#include "symbols/function_table.hpp"
#include "symbols/plt.hpp"

namespace ptsb::symbols {
namespace {

using Entry = FunctionTable::Entry;

constexpr int nameless_rank = 1 << 24;

// Lower is better. Of aliases such as __GI___libc_write, __write and write, the last is preferred.
int rank_of(const code::ElfFile::Symbol& symbol, std::string_view name) {
  const std::size_t underscores = std::min<std::size_t>(name.find_first_not_of('_'), 7);
  return (symbol.type == STT_NOTYPE ? 1 << 20 : 0) + static_cast<int>(underscores << 16) +
         (symbol.binding == STB_LOCAL ? 1 << 15 : 0) +
         static_cast<int>(2 * std::min<std::size_t>(name.size(), 0x3fff)) +
         (symbol.binding == STB_WEAK ? 1 : 0);
}

void add_symbols(const code::ElfFile& elf, std::uint32_t table, std::vector<Entry>& entries) {
  for (const code::ElfFile::Symbol& symbol : elf.symbols(table)) {
    const bool in_code = symbol.section < elf.sections().size() &&
                         (elf.sections()[symbol.section].flags & SHF_EXECINSTR) != 0;
    const bool is_function = symbol.type == STT_FUNC || symbol.type == STT_GNU_IFUNC;
    if (symbol.name.empty() || !in_code || (!is_function && symbol.type != STT_NOTYPE)) continue;
    const std::size_t version = std::min(symbol.name.find("@@"), symbol.name.find("@GLIBC"));
    const std::string_view name = symbol.name.substr(0, version);
    entries.push_back({symbol.value, symbol.size, name, Role::ordinary, rank_of(symbol, name)});
  }
}

void add_stubs(const code::ElfFile& elf, std::vector<Entry>& entries) {
  std::map<std::uint64_t, const Entry*> resolvers;
  const std::vector<PltStub> stubs = plt_stubs(elf);
  for (const PltStub& stub : stubs) resolvers[stub.resolver] = nullptr;
  for (const Entry& entry : entries) {
    const auto found = resolvers.find(entry.begin);
    if (found != resolvers.end() &&
        (found->second == nullptr || entry.rank < found->second->rank)) {
      found->second = &entry;
    }
  }
  std::vector<Entry> added;
  for (const PltStub& stub : stubs) {
    const Entry* const resolver = stub.resolver != 0 ? resolvers[stub.resolver] : nullptr;
    added.push_back({stub.begin, stub.size, resolver != nullptr ? resolver->name : stub.target,
                     Role::stub, -1});
  }
  entries.insert(entries.end(), added.begin(), added.end());
}

}  // namespace

std::vector<Entry> functions_of(const code::ElfFile& elf, pevent::Bytes file,
                                const code::ElfFile* debug,
                                const std::vector<UnwindRange>& ranges) {
  std::vector<Entry> entries;
  add_symbols(elf, SHT_SYMTAB, entries);
  add_symbols(elf, SHT_DYNSYM, entries);
  if (debug != nullptr) add_symbols(*debug, SHT_SYMTAB, entries);
  add_stubs(elf, entries);
  for (const UnwindRange& range : ranges) {
    entries.push_back({range.begin, range.size, {}, Role::ordinary, nameless_rank});
  }

  std::uint64_t entry_point = 0;
  static_assert(offsetof(Elf32_Ehdr, e_entry) == offsetof(Elf64_Ehdr, e_entry));
  std::memcpy(&entry_point, file.data() + offsetof(Elf64_Ehdr, e_entry), elf.is_64_bit() ? 8 : 4);
  if (entry_point != 0) entries.push_back({entry_point, 0, {}, Role::entry_point, nameless_rank});
  return entries;
}

std::vector<Entry> functions_of_perf_map(std::string_view text) {
  using namespace pevent::support;
  std::map<std::uint64_t, Entry> live;
  while (!text.empty()) {
    std::string_view line = take_line(text);
    const auto begin = parse_hex(take_word(line));
    const auto size = parse_hex(take_word(line));
    line = line.substr(0, line.find_last_not_of(" \t\r") + 1);
    if (!begin || !size || *size == 0 || *size > ~*begin || line.empty()) continue;

    auto first = live.upper_bound(*begin);
    if (first != live.begin() && *begin - std::prev(first)->first < std::prev(first)->second.size) {
      --first;
    }
    live.erase(first, live.lower_bound(*begin + *size));
    live[*begin] = {*begin, *size, line.substr(line.find_first_not_of(" \t"))};
  }
  std::vector<Entry> entries;
  entries.reserve(live.size());
  for (const auto& entry : live) entries.push_back(entry.second);
  return entries;
}

}  // namespace ptsb::symbols
