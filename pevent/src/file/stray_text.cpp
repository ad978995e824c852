#include "file/stray_text.hpp"

#include <algorithm>

#include "file/file_header.hpp"
#include "record/names.hpp"

namespace pevent {
namespace {

std::size_t text_size(Bytes bytes) {
  const auto is_text = [](u8 byte) {
    constexpr u8 escape = 0x1b, last_of_utf8 = 0xf4;
    return byte >= ' ' ? byte <= last_of_utf8
                       : byte == '\n' || byte == '\r' || byte == '\t' || byte == escape;
  };
  return static_cast<std::size_t>(std::find_if_not(bytes.begin(), bytes.end(), is_text) -
                                  bytes.begin());
}

bool starts_with_known_type(Bytes bytes, ByteOrder order) {
  return bytes.size() >= sizeof(RecordType) && is_known(load<RecordType>(bytes.data(), order));
}

}  // namespace

std::size_t text_before_header(Bytes file) {
  // The magic is text too, and the size after it is not.
  const std::size_t end = text_size(file.first(std::min(file.size(), longest_leading_text)));
  if (end < sizeof file_magic || file.size() - end < sizeof(u64)) return 0;
  const std::size_t start = end - sizeof file_magic;
  const auto order = order_of_magic(file.subspan(start));
  return order && load<u64>(&file[end], *order) == pipe_header_size ? start : 0;
}

std::size_t text_before_record(Bytes rest, ByteOrder order) {
  if (rest.size() < sizeof(RecordType) || starts_with_known_type(rest, order)) return 0;
  std::size_t size = text_size(rest);
  if (size == 0 || size == rest.size()) return size;
  // The low byte of the next record's type may look like text.
  if (order == ByteOrder::little && rest[size] == 0) --size;
  return size >= header_size || starts_with_known_type(rest.subspan(size), order) ? size : 0;
}

}  // namespace pevent
