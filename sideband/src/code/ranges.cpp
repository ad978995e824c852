#include "code/ranges.hpp"

#include <algorithm>

namespace ptsb::code {

CodeRange clip(CodeRange located, Address begin, Address end) {
  if (begin > located.begin) {
    located.offset += begin - located.begin;
    located.begin = begin;
  }
  located.end = std::min(located.end, end);
  return located;
}

CodeRange locate_in_file(Search& search, const KeptResult& answer, const model::Origin& origin,
                         Address address) {
  if (answer.use == nullptr) {
    return {.begin = origin.begin, .end = origin.end, .missing = answer.missing};
  }
  const CodeFile& file = answer.use->code;
  const std::uint64_t size = file.bytes.size();
  // Old kernels give the vdso the offset of anonymous memory, which is its address.
  const bool from_start = file.kind == CodeFile::Kind::vdso && origin.offset >= size;
  const std::uint64_t offset = from_start ? 0 : origin.offset;
  const std::uint64_t held = size - std::min(offset, size);
  const Address end = origin.begin + std::min(held, origin.end - origin.begin);
  if (address < end)
    return {origin.begin, end, &file, offset, nullptr, answer.use->proof == Proof::assumed};
  const Missing& missing = search.keep(Missing{GapCause::no_code_in_file, origin.name,
                                               file.path + " ends before the part that ran",
                                               answer.use->build_id, &file});
  return {.begin = end, .end = origin.end, .missing = &missing};
}

ImagePart image_part(const ElfFile& image, Address address, std::uint64_t distance) {
  CodeRange hole{.end = last_address};
  for (const ElfFile::Segment& segment : image.segments()) {
    const Address begin{segment.address + distance};
    const Address end = begin + std::min(segment.size, last_address - begin);
    if (address < begin) {
      hole.end = std::min(hole.end, begin);
    } else if (address >= end) {
      hole.begin = std::max(hole.begin, end);
    } else {
      return {{.begin = begin, .end = end, .offset = segment.offset}, true};
    }
  }
  return {hole, false};
}

}  // namespace ptsb::code
