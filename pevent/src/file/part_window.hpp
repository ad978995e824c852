// Reads the records of one file through a buffer, so that passing over them keeps nothing.
#pragma once

#include <vector>

#include "file/reader_state.hpp"
#include "record/frame.hpp"

namespace pevent {

// Each call ends the life of the views that the one before it gave.
class PartWindow {
 public:
  explicit PartWindow(const Part& part) : part_(&part) {}

  // As frame_at(). The record's views are of the bytes as they are stored, and not yet to be read.
  Framing frame(u64 offset, ByteOrder order, Record& record);
  // Points them at copies. The trace of an AUXTRACE stays as it is, unless it is asked for.
  void fill(Record& record, bool with_trace);
  // As text_before_record().
  u64 text_at(u64 offset, ByteOrder order);

 private:
  // As many of these bytes as the file has.
  Bytes read(u64 offset, u64 size);

  const Part* part_;
  std::vector<u8> buffer_;
  u64 begin_ = 0, size_ = 0;  // of what the buffer holds
};

}  // namespace pevent
