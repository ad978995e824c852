// Whatever a jitdump holds, the code and the file names that are read from it lie inside it.
#include "code/jitdump.hpp"

#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto dump = ptsb::code::Jitdump::read({data, size});
  for (const auto& placed : dump.loads) {
    if (placed.offset > size || placed.size > size - placed.offset ||
        placed.address + placed.size <= placed.address ||
        dump.function_at(placed.offset + placed.size - 1) == nullptr) {
      std::abort();
    }
  }
  for (const auto& function : dump.functions) {
    const auto lines = dump.lines_of(function);
    if (!lines) continue;
    for (const auto& line : *lines) {
      const auto offset =
          static_cast<std::size_t>(line.file.data() - reinterpret_cast<const char*>(data));
      if (offset > size || line.file.size() > size - offset) std::abort();
    }
  }
  return 0;
}
