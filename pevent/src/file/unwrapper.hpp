// Takes records out of COMPRESSED and Split records, into a temporary file.
#pragma once

#include <zstd.h>

#include <memory>
#include <optional>
#include <vector>

#include "pevent/record.hpp"
#include "support/output_file.hpp"

namespace pevent {

constexpr bool is_compressed(RecordType type) {
  return type == RecordType::compressed || type == RecordType::compressed2;
}
constexpr bool is_split(RecordType type) {
  return type == RecordType::simpleperf_split || type == RecordType::simpleperf_split_end;
}
constexpr bool is_wrapper(RecordType type) { return is_compressed(type) || is_split(type); }

// One for each file of a recording, since each file is a zstd stream of its own.
class Unwrapper {
 public:
  // `allowance` is how much more may be decompressed, for the whole recording.
  Unwrapper(support::OutputFile& out, ByteOrder order, std::uint64_t& allowance)
      : out_(out), order_(order), allowance_(allowance) {}

  // Writes the records that the wrapper completes and then 8 zero bytes, also when it fails.
  Result<void> take(const Record& wrapper);
  [[nodiscard]] bool inside_record() const {
    return inside_block_ || !inflated_.empty() || !joined_.empty();
  }

  // About the first record whose sizes disagree.
  [[nodiscard]] const std::optional<Error>& remark() const { return remark_; }

 private:
  Result<void> inflate_sized(const Record& wrapper);
  void note_wrong_size(const Record& wrapper);
  Result<void> inflate(const Record& wrapper, Bytes data);
  Result<void> deliver_inflated(const Record& wrapper);
  Result<void> join(const Record& wrapper, const Record& piece);

  support::OutputFile& out_;
  ByteOrder order_;
  std::uint64_t& allowance_;
  std::unique_ptr<ZSTD_DStream, decltype(&ZSTD_freeDStream)> stream_{nullptr, ZSTD_freeDStream};
  std::optional<Error> remark_;
  bool inside_block_ = false;
  std::vector<std::uint8_t> window_;
  std::vector<std::uint8_t> inflated_, joined_;  // the start of a record that is not yet whole
};

}  // namespace pevent
