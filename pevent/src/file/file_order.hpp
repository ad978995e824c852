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

// Where a record is.
struct Place {
  static constexpr std::uint64_t not_wrapped = ~std::uint64_t{0};
  std::uint64_t part = 0;
  std::uint64_t offset = 0;           // its own or its wrapper's
  std::uint64_t inner = not_wrapped;  // among the unwrapped records
};

// Frames the record at a place, and gives the pages behind it back.
class RecordLoader {
 public:
  RecordLoader(const Reader::State& state, Views views);

  // Null if there is no record: after a wrapper's last, or a part's.
  const Record* load(const Place& place);
  // Gives the last record lasting views.
  void keep();
  [[nodiscard]] Bytes stored(Bytes part) const;
  // The size of the text that lies there in a pipe recording.
  u64 text_at(const Place& place);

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
  [[nodiscard]] const Place& place() const { return place_; }

 private:
  const Reader::State& state_;
  RecordLoader loader_;
  Place place_;
  std::uint64_t next_offset_, next_inner_ = 0;
  bool in_wrapper_ = false;
};

Result<std::unique_ptr<RecordStream::Source>> time_order(const Reader::State& state, Views views);

}  // namespace pevent
