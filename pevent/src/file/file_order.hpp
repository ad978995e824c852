// Records in the order in which they are stored.
#pragma once

#include "file/page_trimmer.hpp"
#include "file/reader_state.hpp"

namespace pevent {

class RecordStream::Source {
 public:
  virtual ~Source() = default;
  virtual const Record* next() = 0;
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
  explicit RecordLoader(const Reader::State& state);

  // Null if there is no record: after a wrapper's last, or in a file that changed under us.
  const Record* load(const Place& place);

 private:
  const Reader::State& state_;
  std::vector<PageTrimmer> trimmers_;  // one for each part, and one for the unwrapped records
  Record record_;
};

class FileOrder final : public RecordStream::Source {
 public:
  explicit FileOrder(const Reader::State& state)
      : state_(state), loader_(state), next_offset_(state.parts.front().begin) {}

  const Record* next() override;
  // Of the record that next() gave last.
  [[nodiscard]] const Place& place() const { return place_; }

 private:
  const Reader::State& state_;
  RecordLoader loader_;
  Place place_;
  std::uint64_t next_offset_, next_inner_ = 0;
  bool in_wrapper_ = false;
};

Result<std::unique_ptr<RecordStream::Source>> time_order(const Reader::State& state);

}  // namespace pevent
