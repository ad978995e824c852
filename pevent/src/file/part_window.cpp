#include "file/part_window.hpp"

#include <algorithm>

#include "file/stray_text.hpp"

namespace pevent {
namespace {

constexpr u64 least_read = 512, most_read_ahead = 64 << 10;
// Reading past this much trace costs about as much as another system call.
constexpr u64 most_skipped = 4 << 10;

}  // namespace

Bytes PartWindow::refill_and_read(u64 offset, u64 size) {
  const Bytes rest = part_->bytes.subspan(offset);
  size = std::min<u64>(size, rest.size());
  if (part_->mapping.bytes().empty()) return rest.first(size);
  if (offset < begin_ || offset + size > begin_ + size_) {
    // Reading ahead pays only while records are taken one after another.
    const bool follows = offset >= begin_ && offset <= begin_ + size_ + most_skipped;
    const u64 ahead = follows ? std::min(2 * size_, most_read_ahead) : 0;
    const u64 wanted = std::min<u64>(std::max({size, ahead, least_read}), rest.size());
    size_ = 0;
    if (buffer_.size() < wanted) buffer_.resize(wanted);
    part_->mapping.copy(rest.first(wanted), buffer_.data());
    begin_ = offset;
    size_ = wanted;
  }
  return Bytes(buffer_).subspan(offset - begin_, size);
}

u64 PartWindow::text_at(u64 offset, ByteOrder order) {
  // The windows overlap, so the end of a long text is never judged by the stricter rule for a short
  // one.
  constexpr u64 step = 64;
  for (u64 passed = 0;; passed += step) {
    const u64 size = text_before_record(read(offset + passed, 2 * step), order);
    if (size < 2 * step) return passed + size;
  }
}

}  // namespace pevent
