#include "symbols/function_table.hpp"

#include <algorithm>
#include <tuple>

#include "support/escape.hpp"
#include "symbols/demangle.hpp"

namespace ptsb::symbols {

Role role_of(std::string_view name) {
  const std::string_view bare = name.substr(std::min(name.find_first_not_of('_'), name.size()));
  if (bare == "setjmp" || bare == "sigsetjmp" || bare == "getcontext") return Role::saves_context;
  if (bare.ends_with("longjmp") || bare == "longjmp_chk" || bare.starts_with("Unwind_") ||
      bare == "cxa_throw" || bare == "cxa_rethrow") {
    return Role::unwinds;
  }
  if (bare.starts_with("x86_indirect_") || bare.starts_with("llvm_retpoline_")) return Role::stub;
  return bare.ends_with("_return_thunk") ? Role::return_thunk : Role::ordinary;
}

std::string_view split_from(std::string_view name) {
  const std::size_t last_part = name.find_last_not_of("0123456789");
  if (last_part != std::string_view::npos && name[last_part] == '.') {
    name = name.substr(0, last_part);
  }
  constexpr std::string_view mark = ".cold";
  return name.ends_with(mark) ? name.substr(0, name.size() - mark.size()) : std::string_view{};
}

FunctionTable::FunctionTable(std::string label, std::vector<Entry> entries)
    : label_(std::move(label)) {
  std::sort(entries.begin(), entries.end(), [](const Entry& one, const Entry& other) {
    return std::tie(one.begin, one.rank, one.name) < std::tie(other.begin, other.rank, other.name);
  });
  // A named entry with no size reaches to the next. An unnamed one is the ELF entry point, and
  // gets one byte, or it would cover all of a stripped program.
  const auto end_at = [](Entry& entry, std::uint64_t next) {
    if (entry.size == 0) entry.size = entry.name.empty() ? 1 : next - entry.begin;
  };
  for (const Entry& entry : entries) {
    Entry* const last = entries_.empty() ? nullptr : &entries_.back();
    if (last == nullptr || entry.begin - last->begin >= std::max<std::uint64_t>(last->size, 1)) {
      if (last != nullptr) end_at(*last, entry.begin);
      entries_.push_back(entry);
    } else if (entry.begin == last->begin) {
      if (last->size == 0) last->size = entry.size;
      if (last->role == Role::ordinary) last->role = entry.role;
    } else if (last->name.empty() && !entry.name.empty()) {
      last->size = entry.begin - last->begin;
      entries_.push_back(entry);
    }  // else it is a label inside a function
  }
  if (!entries_.empty()) end_at(entries_.back(), UINT64_MAX);
}

std::vector<FunctionTable::Entry>::const_iterator FunctionTable::first_after(
    std::uint64_t address) const {
  return std::ranges::upper_bound(entries_, address, {}, &Entry::begin);
}

const FunctionTable::Entry* FunctionTable::entry_at(std::uint64_t address) const {
  const auto next = first_after(address);
  return next != entries_.begin() && address - next[-1].begin < next[-1].size ? &next[-1] : nullptr;
}

Position FunctionTable::find(std::uint64_t address) {
  if (const Entry* entry = entry_at(address)) return {&routine_of(*entry), address - entry->begin};
  const auto next = first_after(address);
  Entry hole{.role = Role::unbounded};
  if (next != entries_.begin()) hole.begin = next[-1].begin + next[-1].size;
  hole.size = (next == entries_.end() ? UINT64_MAX : next->begin) - hole.begin;
  return {&routine_of(hole), address - hole.begin};
}

const Routine& FunctionTable::routine_of(const Entry& entry) {
  const auto [at, is_new] = routines_.try_emplace(entry.begin);
  Routine& routine = at->second;
  if (!is_new) return routine;
  routine.named = !entry.name.empty();
  routine.name = routine.named ? demangle(entry.name) : made_up_name(entry.begin);
  if (entry.role == Role::stub && routine.named) routine.name += "@plt";
  routine.size = entry.size;
  routine.role = entry.role == Role::ordinary ? role_of(entry.name) : entry.role;

  if (const std::string_view name = split_from(entry.name); !name.empty()) {
    if (const Entry* whole = entry_named(name)) routine.whole = routine_of(*whole).whole;
  }
  return routine;
}

const FunctionTable::Entry* FunctionTable::entry_named(std::string_view name) {
  if (by_name_.empty()) {
    for (std::size_t at = 0; at < entries_.size(); ++at) {
      if (entries_[at].role != Role::stub) by_name_.try_emplace(entries_[at].name, at);
    }
  }
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : &entries_[found->second];
}

const Function* FunctionTable::called_at(std::uint64_t address) {
  const auto [at, is_new] = called_.try_emplace(address);
  if (is_new) at->second.name = made_up_name(address);
  return &at->second;
}

std::string FunctionTable::made_up_name(std::uint64_t address) const {
  return label_ + '@' + pevent::support::hex(address);
}

}  // namespace ptsb::symbols
