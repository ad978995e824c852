// The little ELF that a recording's files need: written around bare code, and read for build ids.
#pragma once

#include "synth/memory.hpp"

namespace ptsb::synth {

inline constexpr std::uint64_t page_size = 0x1000;

bool is_elf(pevent::Bytes file);
// Empty if the file has none.
Code read_build_id(pevent::Bytes file);

// A shared object with the mapping's code at elf_code_offset, its symbols and its build id.
Code wrap_in_elf(const Mapping& mapping);
// A core file of all code in `memory`, as perf keeps of a kernel.
Code make_kcore(const Memory& memory);

}  // namespace ptsb::synth
