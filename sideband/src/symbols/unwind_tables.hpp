// What exception tables say about functions. Stripped files keep them.
#pragma once

#include <vector>

#include "code/elf_file.hpp"

namespace ptsb::symbols {

// Addresses are the ones that the file was linked for.
struct UnwindRange {
  std::uint64_t begin = 0, size = 0;
  std::uint64_t lsda = 0;  // the address of its table of landing pads; 0 if it has none
};

// From .eh_frame, by address.
std::vector<UnwindRange> unwind_ranges(const code::ElfFile& elf, pevent::Bytes file);

// Where an exception that passes the instruction at `call` lands.
std::optional<std::uint64_t> landing_pad(const code::ElfFile& elf, pevent::Bytes file,
                                         const UnwindRange& range, std::uint64_t call);

}  // namespace ptsb::symbols
