#include "code/early_search.hpp"

#include <algorithm>

namespace ptsb::code {

bool EarlySearch::holds_other_code(const model::Origin& file, const model::Mapping& load) {
  const FoundFile* found = user.file(file).use;
  if (found == nullptr || found->source->elf) return false;
  if (load.origin->backing != model::Backing::jit) return true;
  const Address begin = std::max(load.begin, file.begin);
  const std::uint64_t size = std::min(load.end, file.end) - begin;
  const Bytes theirs = found->code.read(file.offset + (begin - file.begin), size);
  const Bytes logged = jit.file(*load.origin).use->code.read(load.offset_of(begin), size);
  return !std::ranges::equal(theirs, logged) &&
         std::ranges::any_of(theirs, [](std::uint8_t byte) { return byte != 0; });
}

}  // namespace ptsb::code
