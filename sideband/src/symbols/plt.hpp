// The stubs through which a file calls other files. No symbol table names them.
#pragma once

#include <vector>

#include "code/elf_file.hpp"

namespace ptsb::symbols {

struct PltStub {
  std::uint64_t begin = 0, size = 0;
  std::string_view target;  // empty if it is not known
  std::uint64_t resolver =
      0;  // for an ifunc, which has no target name, the address of its resolver
};

std::vector<PltStub> plt_stubs(const code::ElfFile& elf);

}  // namespace ptsb::symbols
