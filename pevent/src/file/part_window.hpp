// Reads the records of one file through a small buffer, so that a pass over them needs constant
// memory.
#pragma once

#include <vector>

#include "file/reader_state.hpp"
#include "record/frame.hpp"

namespace pevent {

// Each call invalidates the bytes that the previous one gave.
class PartWindow {
 public:
  explicit PartWindow(const Part& part) : part_(&part) {}

  // Finds the record's extent, as frame_at() does. Its spans point into the mapping, and must not
  // be read yet.
  Framing frame(u64 offset, ByteOrder order, Record& record) {
    return frame_at(part_->bytes.first(part_->end), offset, read(offset, framing_size).data(),
                    order, record);
  }
  // Points the spans at copies in the buffer. The trace of an AUXTRACE is copied only `with_trace`.
  void fill(Record& record, bool with_trace) {
    const bool with_payload = with_trace || record.type != RecordType::auxtrace;
    const Bytes bytes = read(record.offset, with_payload ? record.size() : record.bytes.size());
    record.bytes = bytes.first(record.bytes.size());
    if (with_payload) record.payload = bytes.subspan(record.bytes.size());
  }
  // The size of any stray text at the offset.
  u64 text_at(u64 offset, ByteOrder order);

 private:
  // As many of these bytes as the file has.
  Bytes read(u64 offset, u64 size) {
    if (offset < begin_ || offset + size > begin_ + size_) return refill_and_read(offset, size);
    return {buffer_.data() + (offset - begin_), size};
  }
  Bytes refill_and_read(u64 offset, u64 size);

  const Part* part_;
  std::vector<u8> buffer_;
  u64 begin_ = 0, size_ = 0;  // of what the buffer holds
};

}  // namespace pevent
