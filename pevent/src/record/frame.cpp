#include "record/frame.hpp"

#include "record/decoder.hpp"
#include "record/describe_kernel.hpp"
#include "record/describe_sample.hpp"

namespace pevent {
namespace {

template <class Body>
[[gnu::noinline]] std::size_t end_of_body(const Record& record) {
  Decoder in(record.bytes, record.layout, header_size);
  Body body;
  describe(in, body);
  return in.ok() ? in.position() : 0;
}

}  // namespace

bool store_header(u8* at, RecordType type, u16 misc, std::size_t size, ByteOrder order) {
  store(at, type, order);
  store(at + 4, from_simpleperf(type) ? static_cast<u16>(size >> 16) : misc, order);
  store(at + 6, static_cast<u16>(size), order);
  return size <= (from_simpleperf(type) ? 0xffffffff : max_record_size);
}

[[gnu::noinline]] Error record_error(const Record& record, ErrorCode code,
                                     const std::string& cause) {
  return {code, std::string(record.file), record.offset,
          std::string(name(record.type)) + " record: " + cause};
}

[[gnu::noinline]] Error unknown_event_error(const Record& record) {
  return record_error(record, ErrorCode::unknown_event,
                      "its id names no event, so its layout cannot be told");
}

Error framing_error(Framing framing, const Record& record) {
  if (framing == Framing::cut_payload) {
    return record_error(
        record, ErrorCode::truncated,
        "cut short, " + std::to_string(record.payload.size()) + " bytes into its data");
  }
  const bool cut = framing == Framing::cut;
  return {cut ? ErrorCode::truncated : ErrorCode::malformed, std::string(record.file),
          record.offset,
          cut ? "cut short in the middle of a record" : "a record's header has an impossible size"};
}

Result<Record> frame(Bytes bytes, std::uint64_t offset, const Layout& layout) {
  Record record{.offset = offset, .layout = layout};
  const Framing framing =
      offset > bytes.size() ? Framing::cut : frame_at(bytes, offset, layout.order, record);
  if (framing != Framing::whole) return framing_error(framing, record);
  return record;
}

// Some kernels add a trailer's size to these once for each event that asks for them.
std::size_t end_of_oversized_body(const Record& record) {
  switch (record.type) {
    case RecordType::ksymbol:
      return end_of_body<Ksymbol>(record);
    case RecordType::bpf_event:
      return end_of_body<BpfEvent>(record);
    case RecordType::text_poke:
      return end_of_body<TextPoke>(record);
    default:
      return 0;
  }
}

// Flattening lets the compiler keep the Decoder in registers.
[[gnu::flatten]] Result<SampleId> sample_id(const Record& record) {
  SampleId id;
  if (!from_kernel(record.type)) return id;
  if (!record.layout_known) return unknown_event_error(record);
  if (record.type == RecordType::sample) {
    Decoder in(record.bytes, record.layout, header_size);
    Address unused{};
    describe_sample_start(in, id, unused, unused);
    if (!in.ok()) return record_error(record, in.code(), in.cause());
  } else {
    if (!record.layout.sample_id_all) return id;
    const auto offset = trailer_offset(record);
    if (!offset) return offset.error();
    Decoder in(record.bytes, record.layout, *offset);
    describe(in, id);
  }
  id.present = record.layout.sample_type & sample_bit::trailer;
  return id;
}

}  // namespace pevent
