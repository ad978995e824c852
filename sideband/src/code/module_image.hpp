// Lays out a kernel module's file as the kernel's loader would.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "code/elf_file.hpp"
#include "code/kallsyms.hpp"

namespace ptsb::code {

struct ModuleImage {
  // The module's code from its first address, with direct branches linked. In the file they all
  // lead to the next instruction, so the file itself must never be decoded.
  std::vector<std::uint8_t> text;
  // Offsets, ascending, of 32-bit fields whose symbol `kernel` does not know.
  std::vector<std::uint64_t> unlinked;
  Kallsyms symbols;
};

// Nothing if the file is no x86-64 module, or its code needs more than `room` bytes.
std::optional<ModuleImage> link_module(const ElfFile& module, pevent::Address base,
                                       std::uint64_t room, const Kallsyms& kernel);

}  // namespace ptsb::code
