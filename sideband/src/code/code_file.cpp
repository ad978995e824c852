#include <algorithm>

#include "sideband/items.hpp"
#include "support/mapped_file.hpp"

namespace ptsb {

Bytes CodeFile::read(std::uint64_t offset, std::uint64_t size) const {
  if (offset >= bytes.size()) return {};
  const Bytes part = bytes.subspan(offset, std::min<std::uint64_t>(size, bytes.size() - offset));
  return mapping != nullptr ? mapping->load(part) : part;
}

}  // namespace ptsb
