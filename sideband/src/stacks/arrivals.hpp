// What the code at the target of a branch means for a call stack. None of this depends on older
// frames, so each job can have its own Arrivals, and fold the plain calls and returns of a piece.
#pragma once

#include "sideband/lookup_cache.hpp"
#include "stacks/code_patterns.hpp"
#include "symbols/symbol_index.hpp"

namespace ptsb::stacks {

using symbols::Position;
using symbols::Role;
using symbols::Routine;

constexpr bool is_call(Ending ending) {
  return ending == Ending::call || ending == Ending::indirect_call;
}
constexpr bool is_jump(Ending ending) {
  return ending <= Ending::jump || ending == Ending::indirect_jump;
}

// The first instruction at the target of a branch, and the function that it lies in.
struct Arrival {
  CodePoint point;
  Position position;
  Switching switching = Switching::none;  // known only at the start of a function

  [[nodiscard]] const Routine& routine() const { return *position.routine; }
  // In code without symbols, any address may be the start of a function.
  [[nodiscard]] bool at_start() const {
    return position.offset == 0 || routine().role == Role::unbounded;
  }
  // The vdso has an entry point too, for system calls.
  [[nodiscard]] bool starts_program() const {
    return position.offset == 0 && routine().role == Role::entry_point &&
           point.file->kind != CodeFile::Kind::vdso;
  }
};

class Arrivals {
 public:
  explicit Arrivals(Symbols::Index& index) : index_(index) {}

  [[nodiscard]] Arrival at(const CodePoint& point, Mode mode) const {
    Arrival arrival{point, index_.position(point)};
    if (arrival.at_start() && raw(point.address) >> 63 == 0) {
      const std::uint64_t size = arrival.routine().size;
      const bool is_bounded = arrival.routine().role != Role::unbounded && size >> 32 == 0;
      arrival.switching = switching_of(point, is_bounded ? size : 0, mode);
    }
    return arrival;
  }

  [[gnu::always_inline]] Arrival at(const Run& run, Pid process) {
    const Known& known = known_.get(run.block, {}, [&] {
      const Arrival found = at(first_instruction(run, process), run.block->mode);
      return Known{found.position.routine, found.position.offset, found.position.size,
                   found.switching};
    });
    return {first_instruction(run, process),
            {known.routine, known.offset, known.size},
            known.switching};
  }

  // `to` follows a call. Gives the run that starts the callee, which is the next one if `to` is a
  // PLT stub. Null if the call is not a plain one.
  [[gnu::always_inline]] const Run* plain_callee(const Run* to, const Run* end, Pid process,
                                                 Arrival& callee) {
    callee = at(*to, process);
    if (callee.routine().role == Role::stub && is_jump(to->block->ending) && to + 1 != end)
      callee = at(*++to, process);
    return callee.position.offset == 0 && callee.routine().role == Role::ordinary ? to : nullptr;
  }

 private:
  struct Known {
    const Routine* routine = nullptr;
    std::uint64_t offset = 0;
    std::uint32_t size = 0;
    Switching switching = Switching::none;
  };

  Symbols::Index& index_;
  LookupCache<Known> known_;
};

}  // namespace ptsb::stacks
