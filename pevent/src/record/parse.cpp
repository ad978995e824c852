#include "record/parse.hpp"

#include "record/catalog.hpp"
#include "record/decoder.hpp"
#include "record/frame.hpp"

namespace pevent {
namespace {

// The record without its trailer. Fails if it is not of the expected type.
Result<Bytes> body_bytes(const Record& record, RecordType expected) {
  if (record.type != expected) {
    return record_error(record, ErrorCode::invalid, "parsed as " + std::string(name(expected)));
  }
  if (!record.layout_known) {
    if (expected == RecordType::sample || expected == RecordType::read)
      return unknown_event_error(record);
    return record.bytes;
  }
  const auto end = trailer_offset(record);
  if (!end) return end.error();
  return record.bytes.first(*end);
}

Result<std::size_t> outcome(const Record& record, const Decoder& in) {
  if (!in.ok()) return record_error(record, in.code(), in.cause());
  return in.position();
}

Result<void> without_size(const Result<std::size_t>& result) {
  if (!result) return result.error();
  return {};
}

template <class Body>
void read_body(Decoder& in, const Record& record, Body& body) {
  // Copying, unlike moving, lets vectors keep their memory.
  const Body blank{};
  body = blank;
  if constexpr (requires { body.misc; }) body.misc = record.misc;
  describe(in, body);
  if constexpr (std::is_same_v<Body, Auxtrace>) body.payload = record.payload;
  if constexpr (std::is_same_v<Body, HeaderTracingData>) {
    if (body.shape != HeaderTracingData::Shape::enclosed) body.data = record.payload;
  }
  if constexpr (std::is_same_v<Body, Sample>) {
    body.id.present = record.layout.sample_type & sample_bit::trailer;
  }
}

// An empty branch stack has an index word only if the kernel had a stack at all, and nothing but
// the record's size tells. Returns whether the sample now fits better.
bool reread_with_branch_index(const Record& record, Sample& sample) {
  Sample other;
  other.branch_stack.hw_idx = 0;
  Decoder in(record.bytes, record.layout, header_size);
  describe(in, other);
  if (!in.ok() || in.remaining() != 0) return false;
  other.misc = sample.misc;
  other.id.present = sample.id.present;
  sample = std::move(other);
  return true;
}

}  // namespace

template <class Body>
[[gnu::noinline]] Result<std::size_t> parse_and_measure(const Record& record, Body& body) {
  const auto bytes = body_bytes(record, Body::type);
  if (!bytes) return bytes.error();
  Decoder in(*bytes, record.layout, header_size);
  read_body(in, record, body);
  if constexpr (std::is_same_v<Body, Sample>) {
    if ((!in.ok() || in.remaining() != 0) && !body.branch_stack.hw_idx &&
        (record.layout.branch_sample_type & branch_bit::hw_index) != 0 &&
        reread_with_branch_index(record, body)) {
      return record.bytes.size();
    }
  }
  return outcome(record, in);
}

template <class Body>
Result<void> parse(const Record& record, Body& body) {
  return without_size(parse_and_measure(record, body));
}

#define PEVENT_INSTANTIATE(Body, name)                                  \
  template Result<std::size_t> parse_and_measure(const Record&, Body&); \
  template PEVENT_EXPORT Result<void> parse(const Record&, Body&);
PEVENT_RECORDS(PEVENT_INSTANTIATE)
PEVENT_INSTANTIATE(IntelPtInfo, "")
PEVENT_INSTANTIATE(EtmInfo, "")
#undef PEVENT_INSTANTIATE

}  // namespace pevent
