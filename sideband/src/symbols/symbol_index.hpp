// The private side of Symbols: what call stacks need to know about functions besides their names.
#pragma once

#include "sideband/symbols.hpp"

namespace ptsb::symbols {

// What a function's name or address says about the control flow through it.
enum class Role : std::uint8_t {
  ordinary,
  stub,           // a PLT entry or a retpoline: a call passes through it
  return_thunk,   // returns on behalf of the function that jumps to it
  saves_context,  // setjmp
  unwinds,        // longjmp, or the throwing of an exception
  entry_point,    // where exec starts a program
  unbounded,      // code between known functions, which may be many unnamed ones
};

// A function, or the cold part that the compiler split from one.
struct Routine : Function {
  std::uint64_t size = 0;  // 0 if it is not known
  Role role = Role::ordinary;
  const Routine* whole = this;  // for a cold part, the function it was split from
};

// A call that the compiler inlined. Two are the same call if they are the same object.
struct InlinedCall {
  const Function* function = nullptr;
  const InlinedCall* caller = nullptr;  // null if it lies right in a real function
};

// Where an instruction lies in its routine.
struct Position {
  const Routine* routine = nullptr;  // never null in an answer
  std::uint64_t offset = 0;
  // Of this copy of a routine whose copies may differ, as those of a JIT do. Otherwise 0.
  std::uint32_t size = 0;
};

}  // namespace ptsb::symbols

class ptsb::Symbols::Index {
 public:
  static Index& of(const Symbols& symbols) { return *symbols.index_; }
  static Symbols as_symbols(std::shared_ptr<Index> index) { return Symbols(std::move(index)); }

  virtual ~Index() = default;

  virtual symbols::Position position(const CodePoint& point) = 0;
  // Names a function that is known only because a call went to `point`.
  virtual const Function* called_at(const CodePoint& point) = 0;
  // Whether an exception that passes the instruction `call` lands at `pad`.
  virtual bool lands_at(const CodePoint& call, Address pad) = 0;
  virtual std::vector<SourceLine> source(const CodePoint& point) = 0;
  // The innermost one that holds the instruction, or null.
  virtual const symbols::InlinedCall* inlined_at(const CodePoint& point) = 0;
  virtual bool read_debug_info(const CodeFile& file) = 0;
  virtual std::optional<Address> elf_address(const CodePoint& /*point*/) { return {}; }
  virtual SourceMap source_map(const CodeFile& /*file*/) { return {}; }
  virtual std::vector<Address> function_starts(const CodeFile& /*file*/) { return {}; }
};
