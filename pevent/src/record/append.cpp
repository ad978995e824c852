#include "record/catalog.hpp"
#include "record/encoder.hpp"
#include "record/frame.hpp"
#include "record/parse.hpp"

namespace pevent {
namespace {

constexpr std::size_t common_record_size = 160;

// One record on its way into a buffer.
class Draft {
 public:
  [[gnu::noinline]] Draft(std::vector<u8>& out, RecordType type, const Layout& layout)
      : fields(out, layout), out_(out), start_(out.size()), type_(type) {
    fields.add_spare_bytes(common_record_size);
    fields.reserved(header_size);
  }

  void add_trailer(const SampleId& id) {
    if (trailer_size(type_, fields.layout) != 0) fields("sample_id", id);
  }

  Result<void> finish(u16 misc, Bytes payload, u64 payload_size) {
    const bool fits =
        store_header(&out_[start_], type_, misc, fields.position(), fields.layout.order);
    fields.require(fits, "its size", "would pass 65,535 bytes");
    fields.bytes("payload", payload, payload_size);
    fields.resize(fields.ok() ? fields.position() : 0);
    if (fields.ok()) {
      Result<void> done;  // `return {}` would first clear the room for an Error, which is slow
      return done;
    }
    return Error{ErrorCode::invalid,
                 "",
                 {},
                 "cannot write a " + std::string(name(type_)) + " record: " + fields.cause()};
  }

  Encoder fields;

 private:
  std::vector<u8>& out_;
  std::size_t start_;
  RecordType type_;
};

// Adds to a rewritten body whatever came after the described fields.
Result<void> finish_rewrite(Draft& draft, const Record& record, std::size_t described) {
  const auto id = sample_id(record);
  const auto trailer = trailer_offset(record);
  const auto keep = [&](std::size_t begin, std::size_t end) {
    draft.fields.bytes("tail", record.bytes.subspan(begin, end - begin), end - begin);
  };
  draft.fields.resize(described);  // as it was before it was parsed
  keep(described, *trailer);
  draft.add_trailer(*id);
  keep(*trailer + trailer_size(record.type, record.layout), record.bytes.size());
  return draft.finish(record.misc, record.payload, record.payload.size());
}

}  // namespace

template <class Body>
Result<void> append(std::vector<u8>& out, const Body& body, const SampleId& id,
                    const Layout& layout) {
  Draft draft(out, Body::type, layout);
  u16 misc = 0;
  if constexpr (requires { body.misc; }) misc = body.misc;
  Bytes payload;
  if constexpr (std::is_same_v<Body, Auxtrace>) {
    Auxtrace sized = body;
    sized.size = padded(body.payload.size());
    draft.fields("", sized);
    payload = body.payload;
  } else {
    draft.fields("", body);
  }
  if constexpr (std::is_same_v<Body, HeaderTracingData>) {
    if (body.shape != HeaderTracingData::Shape::enclosed) payload = body.data;
  }
  draft.add_trailer(id);
  return draft.finish(misc, payload, padded(payload.size()));
}

#define PEVENT_INSTANTIATE(Body, name)                                                       \
  template PEVENT_EXPORT Result<void> append(std::vector<u8>&, const Body&, const SampleId&, \
                                             const Layout&);
PEVENT_RECORDS(PEVENT_INSTANTIATE)
PEVENT_INSTANTIATE(IntelPtInfo, "")
PEVENT_INSTANTIATE(EtmInfo, "")
#undef PEVENT_INSTANTIATE

Result<void> rewrite(std::vector<u8>& out, const Record& record, ByteOrder order) {
  if (const auto id = sample_id(record); !id) return id.error();
  Layout layout = record.layout;
  layout.order = order;
  const std::size_t start = out.size();
  Draft draft(out, record.type, layout);
  const auto described = with_body(
      record,
      [&](auto body) {
        auto end = parse_and_measure(record, body);
        if (end) draft.fields("", body);
        return end;
      },
      []() -> Result<std::size_t> { return header_size; });
  if (described) return finish_rewrite(draft, record, *described);
  out.resize(start);
  return described.error();
}

}  // namespace pevent
