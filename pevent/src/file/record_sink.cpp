#include "file/record_sink.hpp"

#include "file/page_trimmer.hpp"
#include "record/frame.hpp"

namespace pevent {
namespace {

constexpr std::size_t largest_piece = max_record_size - header_size;

}  // namespace

void RecordSink::write(Bytes bytes) {
  if (file_) return file_->write(bytes);
  memory_->insert(memory_->end(), bytes.begin(), bytes.end());
}

void RecordSink::wrap(RecordType type, Bytes data) {
  u8 header[header_size];
  store_header(header, type, 0, header_size + data.size(), options_.order);
  write(header);
  write(data);
}

void RecordSink::end_batch() {
  if (batch_.empty()) return;
  if (!compressor_) {
    compressor_.reset(ZSTD_createCCtx());
    if (!compressor_) throw std::bad_alloc();
    ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_compressionLevel, options_.compression_level);
    window_.resize(largest_piece);
  }
  ZSTD_inBuffer in{batch_.data(), batch_.size(), 0};
  for (std::size_t left = 1; left != 0;) {
    ZSTD_outBuffer out{window_.data(), window_.size(), 0};
    left = ZSTD_compressStream2(compressor_.get(), &out, &in, ZSTD_e_flush);
    // With valid parameters, only an allocation can fail.
    if (ZSTD_isError(left)) throw std::bad_alloc();
    wrap(RecordType::compressed, Bytes(window_).first(out.pos));
  }
  batch_.clear();
}

void RecordSink::put_record(const Record& record) {
  if (options_.compression_level != 0 && from_kernel(record.type)) {
    if (batch_.size() + record.bytes.size() >= largest_batch) end_batch();
    batch_.insert(batch_.end(), record.bytes.begin(), record.bytes.end());
  } else if (record.bytes.size() <= max_record_size) {
    put(record.bytes);
    write(record.payload);
  } else {
    end_batch();
    for (Bytes rest = record.bytes; !rest.empty();) {
      const Bytes piece = rest.first(std::min(rest.size(), largest_piece));
      wrap(RecordType::simpleperf_split, piece);
      rest = rest.subspan(piece.size());
    }
    wrap(RecordType::simpleperf_split_end, {});
  }
}

void RecordSink::put(Bytes bytes) {
  end_batch();
  write(bytes);
}

u64 RecordSink::position() {
  end_batch();
  return file_ ? file_->size() : memory_->size();
}

void RecordSink::overwrite(u64 offset, Bytes bytes) {
  if (file_) return file_->overwrite(offset, bytes);
  std::copy(bytes.begin(), bytes.end(), memory_->data() + offset);
}

Result<void> RecordSink::commit() {
  end_batch();
  return file_ ? file_->commit() : Result<void>();
}

Result<void> RecordSink::commit_to(support::OutputFile& target) {
  end_batch();
  const auto staged = file_->map();
  if (!staged) return staged.error();
  PageTrimmer trimmer(*staged);
  const Bytes bytes = staged->bytes();
  for (std::size_t offset = 0, size = 0; offset < bytes.size(); offset += size) {
    size = std::min<std::size_t>(bytes.size() - offset, 1 << 20);
    target.write(bytes.subspan(offset, size));
    trimmer.passed(offset, size);
  }
  return target.commit();
}

}  // namespace pevent
