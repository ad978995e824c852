// Where a Writer's bytes go, and the wrapping of records on their way there.
#pragma once

#include <zstd.h>

#include <memory>
#include <vector>

#include "pevent/writer.hpp"
#include "support/output_file.hpp"

namespace pevent {

class RecordSink {
 public:
  // perf decompresses each COMPRESSED record into a buffer of the size that the feature states.
  static constexpr std::uint32_t largest_batch = 128 << 10;

  RecordSink(support::OutputFile file, const WriterOptions& options)
      : file_(std::move(file)), options_(options) {}
  RecordSink(std::vector<std::uint8_t>& memory, const WriterOptions& options)
      : memory_(&memory), options_(options) {}

  // Compresses the kernel's records if asked to, and splits what is too large for a header.
  void put_record(const Record& record);
  // Ends the batch that is being compressed, and writes the bytes as they are.
  void put(Bytes bytes);
  // Also ends the batch.
  std::uint64_t position();
  void overwrite(std::uint64_t offset, Bytes bytes);

  [[nodiscard]] bool failed() const { return file_ && file_->failed(); }
  Result<void> commit();
  // Commits into another file, which may be a stream.
  Result<void> commit_to(support::OutputFile& target);

 private:
  void write(Bytes bytes);
  void wrap(RecordType type, Bytes data);
  void end_batch();

  std::optional<support::OutputFile> file_;
  std::vector<std::uint8_t>* memory_ = nullptr;
  WriterOptions options_;
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> compressor_{nullptr, ZSTD_freeCCtx};
  std::vector<std::uint8_t> batch_, window_;
};

}  // namespace pevent
