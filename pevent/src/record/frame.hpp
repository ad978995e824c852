// Finds a record's bytes, and the parts of it that every type has.
#pragma once

#include <algorithm>
#include <string>

#include "pevent/record.hpp"
#include "record/wire.hpp"

namespace pevent {

enum class Framing {
  whole,
  cut,          // in the header or the body
  cut_payload,  // the record is there, with what there is of its payload
  bad_size,
};

inline constexpr std::size_t framing_size = header_size + sizeof(u64);

// perf 6.16 and later can give the first COMPRESSED2 of a series the size of them all, cut to 16
// bits. Its data_size is then that of them all, it is as full as can be, and nothing is padded.
inline std::size_t compressed2_size(std::size_t stated, u64 data_size, std::size_t available) {
  constexpr u64 fullest = 0xffff;
  if (data_size > UINT32_MAX) return stated;
  const u64 series = framing_size + data_size;
  const bool overflowed = padded(series) > fullest && (padded(series) & fullest) == stated;
  return overflowed && std::min(series, fullest) <= available ? std::min(series, fullest) : stated;
}

// Sets type, misc, offset, bytes and payload. `offset` is at most bytes.size(). Only `start` is
// read, which is a copy of the first `framing_size` bytes there, or of all that there are.
inline Framing frame_at(Bytes bytes, u64 offset, const u8* start, ByteOrder order, Record& record) {
  const Bytes rest = bytes.subspan(offset);
  record.offset = offset;
  if (rest.size() < header_size) return Framing::cut;
  record.type = load<RecordType>(start, order);
  record.misc = load<u16>(start + 4, order);
  std::size_t size = load<u16>(start + 6, order);
  if (from_simpleperf(record.type)) size |= std::size_t{std::exchange(record.misc, u16{0})} << 16;
  if (record.type == RecordType::compressed2 && rest.size() >= framing_size)
    size = compressed2_size(size, load<u64>(start + header_size, order), rest.size());
  if (size < header_size) return Framing::bad_size;
  if (size > rest.size()) return Framing::cut;
  record.bytes = rest.first(size);

  u64 payload = 0;
  if (record.type == RecordType::auxtrace) {
    if (size < 48) return Framing::bad_size;
    payload = load<u64>(start + header_size, order);
  } else if (record.type == RecordType::header_tracing_data && size <= 16) {
    if (size < 12) return Framing::bad_size;
    payload = load<u32>(start + header_size, order);
  }
  record.payload = rest.subspan(size, std::min<u64>(payload, rest.size() - size));
  return record.payload.size() == payload ? Framing::whole : Framing::cut_payload;
}

inline Framing frame_at(Bytes bytes, u64 offset, ByteOrder order, Record& record) {
  return frame_at(bytes, offset, bytes.data() + offset, order, record);
}

// False if the size is more than that type's header can say.
bool store_header(u8* at, RecordType type, u16 misc, std::size_t size, ByteOrder order);

Error framing_error(Framing framing, const Record& record);
// An error at the record's file and offset, which reads "COMM record: CAUSE".
Error record_error(const Record& record, ErrorCode code, const std::string& cause);
Error unknown_event_error(const Record& record);

// For KSYMBOL, BPF_EVENT and TEXT_POKE, which some kernels make too large: where the body ends. 0
// for other types.
std::size_t end_of_oversized_body(const Record& record);
// Where the trailer starts. The record has one, and its layout is known.
inline Result<std::size_t> trailer_offset(const Record& record) {
  const std::size_t size = trailer_size(record.type, record.layout);
  if (record.bytes.size() < header_size + size) [[unlikely]] {
    return record_error(record, ErrorCode::truncated, "too short for its sample_id trailer");
  }
  const std::size_t at_end = record.bytes.size() - size;
  const std::size_t after_body = end_of_oversized_body(record);
  return after_body != 0 ? std::min(after_body, at_end) : at_end;
}

}  // namespace pevent
