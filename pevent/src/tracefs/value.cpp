// The values in a tracepoint's raw data.
#include "pevent/tracefs.hpp"
#include "record/decoder.hpp"
#include "support/escape.hpp"

namespace pevent::tracefs {
namespace {

template <class Signed>
u64 extended(const u8* at, const Value& value) {
  const auto number = load<Signed>(at, value.order);
  return value.is_signed ? static_cast<u64>(number)
                         : static_cast<std::make_unsigned_t<Signed>>(number);
}

Error outside_data(std::string_view name) {
  return {ErrorCode::truncated,
          "",
          {},
          "tracepoint field " + support::escape(name) + " lies outside the raw data"};
}

}  // namespace

u64 Value::integer(std::size_t index) const {
  if (index >= count()) return 0;
  const u8* at = &bytes[index * element_size];
  switch (element_size) {
    case 2:
      return extended<std::int16_t>(at, *this);
    case 4:
      return extended<std::int32_t>(at, *this);
    case 8:
      return extended<std::int64_t>(at, *this);
    default:
      return extended<std::int8_t>(at, *this);
  }
}

Result<Value> decode(const Field& field, Bytes raw, ByteOrder order) {
  u64 begin = field.offset, size = field.size;
  const auto inside = [&] { return begin <= raw.size() && size <= raw.size() - begin; };
  if (!inside()) return outside_data(field.name);
  if (field.place != Field::Place::fixed) {
    if (size != 2 && size != 4) return outside_data(field.name);
    const u64 word = Value{raw.subspan(begin, size), field.size, false, order}.integer();
    begin = (word & 0xffff) + (field.place == Field::Place::rel_loc ? begin + size : 0);
    size = word >> 16;
    if (!inside()) return outside_data(field.name);
  }
  // Neither a field of no size nor a 16-bit location has a length.
  if (field.size == (field.place == Field::Place::fixed ? 0 : 2)) size = raw.size() - begin;
  return Value{raw.subspan(begin, size), std::max(field.element_size, 1U), field.is_signed, order};
}

Result<EventHeader> decode_event_header(const Format& format, Bytes raw) {
  constexpr u8 little_endian = 2;
  if (!format.is_event_header())
    return Error{ErrorCode::invalid, "", {}, "not an EventHeader event"};
  Layout layout;
  Decoder in(raw, layout, format.fields.front().offset);
  EventHeader header;
  in("eventheader_flags", header.flags);
  layout.order = (header.flags & little_endian) != 0 ? ByteOrder::little : ByteOrder::big;
  in("version", header.version);
  in("id", header.id);
  in("tag", header.tag);
  in("opcode", header.opcode);
  in("level", header.level);
  in.bytes("rest", header.rest, in.remaining());
  if (!in.ok()) return Error{in.code(), "", {}, "EventHeader: " + in.cause()};
  return header;
}

}  // namespace pevent::tracefs
