#include "symbols/source_map_builder.hpp"

#include <elf.h>

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "symbols/demangle.hpp"
#include "walk/instructions.hpp"

namespace ptsb::symbols {
namespace {

std::uint32_t next_index(const auto& list) { return static_cast<std::uint32_t>(list.size()); }

// Compilers name a clone or a part "f.constprop.0" or "f.cold". Rust has dots inside its names.
std::string_view without_clone_suffix(std::string_view symbol) {
  const std::size_t inner = symbol.rfind("..");
  return symbol.substr(0, symbol.find('.', inner == std::string_view::npos ? 1 : inner + 2));
}

// The x32 ABI has 64-bit code in 32-bit files.
Mode mode_of_machine(const CodeFile& file) {
  const Bytes machine = file.read(offsetof(Elf64_Ehdr, e_machine), 1);
  return !machine.empty() && machine[0] == EM_X86_64 ? Mode::bits64 : Mode::bits32;
}

}  // namespace

std::uint32_t SourceMapBuilder::add_file(const std::string& path) {
  const auto [at, is_new] = files_.try_emplace(path, next_index(map_.files));
  if (is_new) map_.files.push_back(path);
  return at->second;
}

std::uint32_t SourceMapBuilder::add_copy(SourceMap::Copy copy) {
  map_.copies.push_back(std::move(copy));
  return next_index(map_.copies) - 1;
}

void SourceMapBuilder::add_range(std::uint64_t begin, std::uint64_t end, SourceMap::Line line,
                                 std::optional<std::uint32_t> copy) {
  map_.ranges.push_back(
      {Address{begin}, Address{end}, line, copy ? *copy : copy_of_symbol_at(begin, line)});
}

std::uint32_t SourceMapBuilder::copy_of_symbol_at(std::uint64_t address, SourceMap::Line line) {
  const FunctionTable::Entry* const symbol = functions_.entry_at(address);
  const auto [at, is_new] = symbol_copies_.try_emplace(symbol, next_index(map_.copies));
  if (is_new) {
    add_copy({.name = std::string(symbol != nullptr ? without_clone_suffix(symbol->name) : ""),
              .declared = line,
              .entry = Address{symbol != nullptr ? symbol->begin : address}});
  }
  return at->second;
}

SourceMap SourceMapBuilder::finish() && {
  std::ranges::stable_sort(map_.ranges, {}, &SourceMap::Range::begin);
  settle_entries();
  settle_names();
  find_branches();
  return std::move(map_);
}

// A copy whose entry or declaration is not known gets that of its first code.
void SourceMapBuilder::settle_entries() {
  std::vector<const SourceMap::Range*> firsts(map_.copies.size());
  std::vector<bool> holds_entry(map_.copies.size());
  for (const SourceMap::Range& range : map_.ranges) {
    SourceMap::Line line = range.line;
    for (std::optional index = range.copy; index;) {
      SourceMap::Copy& copy = map_.copies[*index];
      if (firsts[*index] == nullptr) firsts[*index] = &range;
      if (copy.declared.number == 0) copy.declared = line;
      if (range.begin <= copy.entry && copy.entry < range.end) holds_entry[*index] = true;
      line = copy.called_at;
      index = copy.inlined_into;
    }
  }
  for (std::size_t index = 0; index < map_.copies.size(); ++index) {
    SourceMap::Copy& copy = map_.copies[index];
    if (copy.inlined_into && !holds_entry[index] && firsts[index] != nullptr) {
      copy.entry = firsts[index]->begin;
    }
  }
}

// gcc gives a local C++ function no mangled name, but its symbol has one.
void SourceMapBuilder::settle_names() {
  const auto key_of = [](const SourceMap::Copy& copy) {
    return std::tuple(copy.declared.file, copy.declared.number, copy.name);
  };
  std::map<std::tuple<std::uint32_t, std::uint32_t, std::string>, std::string_view> mangled;
  for (SourceMap::Copy& copy : map_.copies) {
    const FunctionTable::Entry* const symbol =
        copy.inlined_into ? nullptr : functions_.entry_at(raw(copy.entry));
    if (symbol == nullptr) continue;
    copy.is_part =
        symbol->name.find(".part.") != std::string_view::npos || !split_from(symbol->name).empty();
    if (!copy.name.empty() && (is_mangled(copy.name) || !is_mangled(symbol->name))) continue;
    const std::string_view name = without_clone_suffix(symbol->name);
    if (!copy.name.empty()) mangled.try_emplace(key_of(copy), name);
    copy.name = name;
  }
  for (SourceMap::Copy& copy : map_.copies) {
    if (!copy.inlined_into || is_mangled(copy.name)) continue;
    if (const auto found = mangled.find(key_of(copy)); found != mangled.end()) {
      copy.name = found->second;
    }
  }
}

// Each range is decoded by itself, so that data among the code misleads no further.
void SourceMapBuilder::find_branches() {
  const Mode mode = mode_of_machine(code_);
  std::array<std::uint8_t, 64> lengths{};
  for (std::uint32_t index = 0; index < map_.ranges.size(); ++index) {
    const SourceMap::Range& range = map_.ranges[index];
    const auto offset = elf_.offset_of(raw(range.begin));
    if (!offset) continue;
    const Bytes bytes = code_.read(*offset, range.end - range.begin);
    for (std::size_t done = 0; done < bytes.size();) {
      const flow::StraightCode straight =
          flow::decode_straight_code(bytes.subspan(done), mode, lengths);
      if (straight.count == 0) break;
      done += straight.size;
      if (straight.ending == Ending::conditional) {
        map_.branches.push_back({range.begin + (done - lengths[straight.count - 1]), index});
      }
    }
  }
}

}  // namespace ptsb::symbols
