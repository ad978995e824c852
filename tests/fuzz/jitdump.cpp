// Whatever a jitdump holds, the code that is read from it lies inside it.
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
  return 0;
}
