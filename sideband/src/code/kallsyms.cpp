#include "code/kallsyms.hpp"

#include <elf.h>

#include <algorithm>
#include <utility>

#include "support/lines.hpp"

namespace ptsb::code {
namespace {

bool is_function(const Kallsyms::Symbol& symbol) {
  return std::string_view("TtWw").find(symbol.type) != std::string_view::npos;
}

}  // namespace

Kallsyms::Kallsyms(std::vector<Symbol> symbols) : symbols_(std::move(symbols)) {
  // The kernel lists its own symbols in order, and after them the fewer ones of its modules.
  const auto rest = std::ranges::is_sorted_until(symbols_, {}, &Symbol::address);
  std::ranges::stable_sort(rest, symbols_.end(), {}, &Symbol::address);
  std::ranges::inplace_merge(symbols_, rest, {}, &Symbol::address);
}

Kallsyms Kallsyms::parse(std::string_view text) {
  using namespace pevent::support;
  // Few lines are shorter, so the vector seldom has to grow.
  constexpr std::size_t short_line = 32;
  std::vector<Symbol> symbols;
  symbols.reserve(text.size() / short_line);
  while (!text.empty()) {
    std::string_view line = take_line(text);
    const std::uint64_t address = parse_hex(take_word(line)).value_or(0);
    const std::string_view type = take_word(line);
    const std::string_view name = take_word(line);
    std::string_view module = take_word(line);
    if (address == 0 || type.size() != 1 || name.empty()) continue;
    module = module.size() > 2 ? module.substr(1, module.size() - 2) : std::string_view();
    symbols.push_back({pevent::Address{address}, name, module, type.front()});
  }
  return Kallsyms(std::move(symbols));
}

std::string_view Kallsyms::why_empty(std::string_view text) {
  using namespace pevent::support;
  if (text.empty()) return "is empty";
  std::string_view line = take_line(text);
  const bool is_hidden = parse_hex(take_word(line)) == 0U && take_word(line).size() == 1;
  return is_hidden
             ? "has only zeros for addresses; copy it as root, with kernel.kptr_restrict at most 1"
             : "has no line of the form ADDRESS TYPE NAME";
}

Kallsyms Kallsyms::of_vmlinux(const ElfFile& vmlinux) {
  std::vector<Symbol> symbols;
  for (const ElfFile::Symbol& symbol : vmlinux.symbols(SHT_SYMTAB)) {
    if (symbol.name.empty() || symbol.value == 0 || symbol.section == SHN_UNDEF) continue;
    const bool code = symbol.type == STT_FUNC ||
                      (symbol.section < vmlinux.sections().size() &&
                       (vmlinux.sections()[symbol.section].flags & SHF_EXECINSTR) != 0);
    const std::string_view letters = code ? "Tt" : "Dd";
    symbols.push_back({pevent::Address{symbol.value}, symbol.name, std::string_view(),
                       letters[symbol.binding == STB_LOCAL ? 1 : 0]});
  }
  return Kallsyms(std::move(symbols));
}

Kallsyms Kallsyms::moved_by(std::uint64_t distance) && {
  if (distance == 0) return std::move(*this);
  std::vector<Symbol> moved;
  for (Symbol symbol : symbols_) {
    symbol.address = symbol.address + distance;
    if (symbol.module.empty()) moved.push_back(symbol);
  }
  return Kallsyms(std::move(moved));
}

const Kallsyms::Symbol* Kallsyms::function_at(pevent::Address address) const {
  auto after = std::ranges::upper_bound(symbols_, address, {}, &Symbol::address);
  if (after == symbols_.begin()) return nullptr;
  // A later symbol of any type ends a function. Of several at one address the last is taken, as
  // markers such as _text and _stext come first.
  const pevent::Address start = std::prev(after)->address;
  while (after != symbols_.begin() && (--after)->address == start) {
    if (is_function(*after)) return &*after;
  }
  return nullptr;
}

std::uint64_t Kallsyms::size_of(const Symbol& function) const {
  constexpr std::uint64_t largest = 16 << 10;
  const auto next = std::ranges::upper_bound(symbols_, function.address, {}, &Symbol::address);
  const std::uint64_t size = next != symbols_.end() ? next->address - function.address : 0;
  return size <= largest ? size : 0;
}

std::optional<pevent::Address> Kallsyms::address_of(std::string_view name) const {
  std::optional<pevent::Address> address;
  for (const Symbol& symbol : symbols_) {
    if (symbol.name != name) continue;
    if (symbol.is_global()) return symbol.address;
    if (!address) address = symbol.address;
  }
  return address;
}

}  // namespace ptsb::code
