#include "file/unwrapper.hpp"

#include <zstd_errors.h>

#include "record/frame.hpp"
#include "record/limits.hpp"

namespace pevent {
namespace {

constexpr std::size_t zstd_block_header_size = 3;

Error oversized_inner_record(const Record& wrapper) {
  return record_error(wrapper, ErrorCode::limit, "holds a record of more than 256 MiB");
}

}  // namespace

Result<void> Unwrapper::take(const Record& wrapper) {
  Result<void> result;
  if (wrapper.type == RecordType::compressed) {
    result = inflate(wrapper, wrapper.bytes.subspan(header_size));
  } else if (wrapper.type == RecordType::compressed2) {
    result = inflate_sized(wrapper);
  } else {
    result = join(wrapper, wrapper);
  }
  constexpr u8 end_mark[header_size] = {};
  out_.write(end_mark);
  return result;
}

// Some versions of perf leave data_size unset, or make it too large.
Result<void> Unwrapper::inflate_sized(const Record& wrapper) {
  if (wrapper.bytes.size() < framing_size)
    return record_error(wrapper, ErrorCode::truncated, "too short for its data_size");
  const Bytes body = wrapper.bytes.subspan(framing_size);
  const u64 stated = load<u64>(&wrapper.bytes[header_size], order_);
  std::size_t before_zeros = body.size();
  while (before_zeros > 0 && body[before_zeros - 1] == 0) --before_zeros;
  if (stated <= body.size() && (stated >= before_zeros || padded(stated) == body.size())) {
    if (load<u16>(&wrapper.bytes[6], order_) == 0) note_wrong_size(wrapper);
    return inflate(wrapper, body.first(stated));
  }

  note_wrong_size(wrapper);
  if (body.size() % 8 != 0 || body.empty()) return inflate(wrapper, body);
  // Zeros at the end are data until they complete a zstd block, and padding after that.
  std::size_t taken = std::max(before_zeros, body.size() - 7);
  Result<void> result = inflate(wrapper, body.first(taken));
  while (result && inside_block_ && taken < body.size())
    result = inflate(wrapper, body.subspan(taken++, 1));
  return result;
}

void Unwrapper::note_wrong_size(const Record& wrapper) {
  if (remark_) return;
  remark_ = record_error(wrapper, ErrorCode::malformed,
                         "its data_size does not fit its size, as some versions of perf write it; "
                         "reading the data that is there");
}

Result<void> Unwrapper::inflate(const Record& wrapper, Bytes data) {
  if (!stream_) {
    stream_.reset(ZSTD_createDStream());
    if (!stream_) throw std::bad_alloc();
    window_.resize(ZSTD_DStreamOutSize());
  }
  allowance_ += limit::expansion * data.size();
  ZSTD_inBuffer in{data.data(), data.size(), 0};
  for (bool more = !data.empty(); more && !out_.failed();) {
    ZSTD_outBuffer out{window_.data(), window_.size(), 0};
    const std::size_t status = ZSTD_decompressStream(stream_.get(), &out, &in);
    if (ZSTD_isError(status)) {
      if (ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation) throw std::bad_alloc();
      return record_error(wrapper, ErrorCode::malformed,
                          std::string("zstd: ") + ZSTD_getErrorName(status));
    }
    // perf never ends its frame. Between two blocks, zstd asks for the next one's header.
    inside_block_ = status != 0 && status != zstd_block_header_size;
    if (out.pos > allowance_) {
      return record_error(wrapper, ErrorCode::limit,
                          "the data expands to more than 2,000 times its size");
    }
    allowance_ -= out.pos;
    inflated_.insert(inflated_.end(), window_.data(), window_.data() + out.pos);
    if (auto delivered = deliver_inflated(wrapper); !delivered) return delivered;
    more = in.pos < in.size || out.pos == out.size;
  }
  return {};
}

Result<void> Unwrapper::deliver_inflated(const Record& wrapper) {
  Record inner;
  std::size_t offset = 0;
  Framing framing;
  while ((framing = frame_at(inflated_, offset, order_, inner)) == Framing::whole) {
    if (!is_split(inner.type)) {
      out_.write(Bytes(inflated_).subspan(offset, inner.size()));
    } else if (auto joined = join(wrapper, inner); !joined) {
      return joined;
    }
    offset += inner.size();
  }
  inflated_.erase(inflated_.begin(), inflated_.begin() + static_cast<std::ptrdiff_t>(offset));
  if (framing == Framing::bad_size) {
    return record_error(wrapper, ErrorCode::malformed, "a record in it has an impossible size");
  }
  if (inflated_.size() > limit::wrapped_record_bytes) return oversized_inner_record(wrapper);
  return {};
}

Result<void> Unwrapper::join(const Record& wrapper, const Record& piece) {
  if (piece.type == RecordType::simpleperf_split) {
    if (joined_.size() + piece.size() > limit::wrapped_record_bytes)
      return oversized_inner_record(wrapper);
    joined_.insert(joined_.end(), piece.bytes.begin() + header_size, piece.bytes.end());
    return {};
  }
  Record inner;
  if (frame_at(joined_, 0, order_, inner) != Framing::whole || inner.size() != joined_.size()) {
    return record_error(wrapper, ErrorCode::malformed,
                        "the pieces before it do not make one record");
  }
  out_.write(joined_);
  joined_.clear();
  return {};
}

}  // namespace pevent
