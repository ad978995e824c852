#include "report/symbols/function_table.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <tuple>

#include "support/escape.hpp"

namespace ptsb::report {

std::string demangle(std::string_view name) {
  constexpr std::size_t longest = 4096;  // the demangler keeps its state on the stack
  std::string text(name);
  if (!name.starts_with("_Z") || name.size() > longest) return text;
  const std::unique_ptr<char, decltype(&std::free)> plain(
      abi::__cxa_demangle(text.c_str(), nullptr, nullptr, nullptr), &std::free);
  return plain ? plain.get() : text;
}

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
  const std::size_t mark = name.rfind(".cold");
  return mark == std::string_view::npos ? std::string_view{} : name.substr(0, mark);
}

FunctionTable::FunctionTable(std::string label, std::vector<Entry> entries)
    : label_(std::move(label)) {
  std::sort(entries.begin(), entries.end(), [](const Entry& one, const Entry& other) {
    return std::tie(one.begin, one.rank, one.name) < std::tie(other.begin, other.rank, other.name);
  });
  for (const Entry& entry : entries) {
    Entry* const last = entries_.empty() ? nullptr : &entries_.back();
    if (last == nullptr || entry.begin - last->begin >= std::max<std::uint64_t>(last->size, 1)) {
      if (last != nullptr && last->size == 0) last->size = entry.begin - last->begin;
      entries_.push_back(entry);
    } else if (entry.begin == last->begin) {
      if (last->size == 0) last->size = entry.size;
      if (last->role == Role::ordinary) last->role = entry.role;
    } else if (last->name.empty() && !entry.name.empty()) {
      last->size = entry.begin - last->begin;
      entries_.push_back(entry);
    }  // else it is a label inside a function
  }
  if (!entries_.empty() && entries_.back().size == 0) entries_.back().size = ~entries_.back().begin;
}

Position FunctionTable::find(std::uint64_t address) {
  const auto next = std::partition_point(
      entries_.begin(), entries_.end(), [&](const Entry& entry) { return entry.begin <= address; });
  Entry hole{.role = Role::unbounded};
  if (next != entries_.begin()) {
    const Entry& entry = *(next - 1);
    if (address - entry.begin < entry.size) return {&routine_of(entry), address - entry.begin};
    hole.begin = entry.begin + entry.size;
  }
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
    const auto whole = std::find_if(entries_.begin(), entries_.end(), [&](const Entry& other) {
      return other.name == name && other.role != Role::stub;
    });
    if (whole != entries_.end()) routine.whole = routine_of(*whole).whole;
  }
  return routine;
}

const Function* FunctionTable::called_at(std::uint64_t address) {
  const auto [at, is_new] = called_.try_emplace(address);
  if (is_new) at->second.name = made_up_name(address);
  return &at->second;
}

std::string FunctionTable::made_up_name(std::uint64_t address) const {
  return label_ + '@' + pevent::support::hex(address);
}

}  // namespace ptsb::report
