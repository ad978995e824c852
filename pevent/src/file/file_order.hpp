// Records in the order in which they are stored.
#pragma once

#include "file/page_trimmer.hpp"
#include "file/part_window.hpp"
#include "file/reader_state.hpp"

namespace pevent {

class RecordStream::Source {
 public:
  virtual ~Source() = default;
  virtual const Record* next() = 0;
  [[nodiscard]] virtual Bytes stored(Bytes part) const = 0;
};

// Where a record is stored.
struct RecordPosition {
  static constexpr std::uint64_t not_wrapped = ~std::uint64_t{0};
  std::uint64_t part = 0;             // which file of the recording
  std::uint64_t offset = 0;           // in that file, of the record or of its wrapper
  std::uint64_t inner = not_wrapped;  // of a wrapped record, in State::unwrapped
};

// Reads the record at a position, and releases the memory of the records that it has passed.
class RecordLoader {
 public:
  RecordLoader(const Reader::State& state, Views views);

  // Null after the last record of a wrapper or of a file.
  const Record* load(const RecordPosition& position);
  // Makes the bytes of the last record stay readable for as long as the Reader.
  void keep();
  [[nodiscard]] Bytes stored(Bytes part) const;
  // The size of any stray text at this position in a pipe recording.
  u64 text_at(const RecordPosition& position);

 private:
  const Reader::State& state_;
  std::vector<PageTrimmer> trimmers_;  // one for each part, and one for the unwrapped records
  Views views_;
  std::vector<PartWindow> windows_;  // one for each part
  Record record_;
  const Part* part_ = nullptr;  // of that record, unless it was wrapped
};

class FileOrder final : public RecordStream::Source {
 public:
  FileOrder(const Reader::State& state, Views views)
      : state_(state), loader_(state, views), next_offset_(state.parts.front().begin) {}

  const Record* next() override;
  [[nodiscard]] Bytes stored(Bytes part) const override { return loader_.stored(part); }
  void keep() { loader_.keep(); }
  // Of the record that next() gave last.
  [[nodiscard]] const RecordPosition& position() const { return position_; }

 private:
  const Reader::State& state_;
  RecordLoader loader_;
  RecordPosition position_;
  std::uint64_t next_offset_, next_inner_ = 0;
  bool in_wrapper_ = false;
};

Result<std::unique_ptr<RecordStream::Source>> time_order(const Reader::State& state, Views views);

}  // namespace pevent
