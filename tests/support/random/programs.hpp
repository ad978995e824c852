// Random machine code that a story can wander through for ever.
#pragma once

#include "sideband/synth.hpp"

namespace ptsb::test {

// All programs of one width lie at one address, and so do all libraries, with their functions at
// the same places. Only the bodies differ.
struct Layout {
  static constexpr std::uint64_t slot = 0x100;  // the room for one function
  static constexpr std::uint64_t program_functions = 8, library_functions = 4;

  unsigned bits = 64;
  std::uint64_t program = 0x400000;  // starts with an endless main loop
  std::uint64_t library = bits == 64 ? 0x7f12'3456'0000 : 0xf700'0000;

  [[nodiscard]] std::uint64_t function(std::uint64_t index) const { return program + index * slot; }
  // Calls itself until its only conditional branch is taken.
  [[nodiscard]] std::uint64_t recursive() const { return function(program_functions); }
  // One system call, for signal handlers to return to.
  [[nodiscard]] std::uint64_t restorer() const { return function(program_functions + 1); }
  [[nodiscard]] bool in_library(std::uint64_t address) const {
    return address - library < library_functions * slot;
  }
  // Functions that call nothing, for indirect branches to reach.
  [[nodiscard]] synth::Thread::Addresses leaves() const;
};

// `rare` adds PTWRITE and transactions.
synth::Mapping random_program(std::uint64_t seed, const Layout& layout, bool rare);
synth::Mapping random_library(std::uint64_t seed, const Layout& layout, bool rare);

// System calls and interrupts enter at its start, and return without a choice of target.
synth::Mapping random_kernel(std::uint64_t seed);
inline constexpr std::uint64_t kernel_text = 0xffff'ffff'8100'0000;
// A handler whose third instruction jumps to __switch_to, which returns from the interrupt.
inline constexpr std::uint64_t kernel_schedule = kernel_text + 2 * Layout::slot;

}  // namespace ptsb::test
