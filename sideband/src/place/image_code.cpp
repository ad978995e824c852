#include "place/image_code.hpp"

namespace ptsb::flow {

void for_each_range(const code::CodeFinder& finder, const ImageCode& code,
                    const std::function<void(const code::CodeRange&)>& visit) {
  std::optional<Address> at{Address{0}};
  while (at) {
    code::CodeRange found = locate(finder, code.view, *at, code.mode);
    found.offset += *at - found.begin;  // an answer may reach back over the one before
    found.begin = *at;
    if (found.file != nullptr || found.missing->cause != GapCause::no_mapping) visit(found);
    at = found.end > *at && found.end != Address{~0ULL} ? std::optional(found.end) : std::nullopt;
  }
}

}  // namespace ptsb::flow
