// Tracepoints: their `format` files, and the values in a sample's raw data.
//
//   const auto tracing = tracefs::parse_tracing_data(reader.features().tracing_data).value();
//   const tracefs::Format* format = tracing.find(record.event->attr);
//   auto next = tracefs::decode(*format->find("next_pid"), sample.raw, reader.byte_order());
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pevent/event.hpp"

namespace pevent::tracefs {

struct Field {
  enum class Place {
    fixed,     // `size` bytes at `offset`; a size of 0 is the rest of the data
    data_loc,  // that word holds a length, and an offset from the start of the data
    rel_loc,   // the same, with the offset from the end of the word
  };
  enum class Kind { integer, pointer, string, array, opaque };

  std::string declaration{};  // "char prev_comm[16]"
  std::string name{};
  std::uint32_t offset = 0, size = 0;
  bool is_signed = false;
  Place place = Place::fixed;
  Kind kind = Kind::integer;
  std::uint32_t element_size = 1;  // 1, 2, 4 or 8

  bool operator==(const Field&) const = default;
};

struct PEVENT_EXPORT Format {
  std::string system{};  // "sched"; a format file does not say
  std::string name{};
  std::uint64_t id = 0;
  std::vector<Field> common_fields{}, fields{};
  std::string print_fmt{};

  // Null if there is none. The event's own fields come first.
  [[nodiscard]] const Field* find(std::string_view field) const;
  [[nodiscard]] bool is_event_header() const {
    return !fields.empty() && fields.front().name == "eventheader_flags";
  }
  bool operator==(const Format&) const = default;
};

// `long_size` is the traced machine's; it matters only for arrays of unstated length.
PEVENT_EXPORT Result<Format> parse_format(std::string_view text, unsigned long_size = 8);
// As the kernel writes it.
PEVENT_EXPORT std::string to_text(const Format& format);

// The formats that perf and simpleperf store with a recording.
struct PEVENT_EXPORT TracingData {
  ByteOrder order = host_order;
  std::uint8_t long_size = 8;
  std::uint32_t page_size = 4096;
  std::vector<Format> formats{};  // in order of id
  std::vector<Error> damage{};    // formats that could not be parsed

  // Null unless the event is a tracepoint whose format is here.
  [[nodiscard]] const Format* find(const Attribute& event) const;
};

// No bytes give no formats. Offsets in errors count from the start of `bytes`.
PEVENT_EXPORT Result<TracingData> parse_tracing_data(Bytes bytes);
// For Features::tracing_data.
PEVENT_EXPORT std::vector<std::uint8_t> to_bytes(const TracingData& data);

// One field of one sample.
struct PEVENT_EXPORT Value {
  Bytes bytes{};
  std::uint32_t element_size = 1;
  bool is_signed = false;
  ByteOrder order = host_order;

  [[nodiscard]] std::size_t count() const { return bytes.size() / element_size; }
  // Extended by its sign if it has one; 0 past the end.
  [[nodiscard]] std::uint64_t integer(std::size_t index = 0) const;
  [[nodiscard]] std::string_view text() const {
    return as_text(bytes).substr(0, as_text(bytes).find('\0'));
  }
};

// Fails if the field lies outside the data.
PEVENT_EXPORT Result<Value> decode(const Field& field, Bytes raw, ByteOrder order = host_order);

// The start of an event that follows Microsoft's EventHeader convention.
struct EventHeader {
  std::uint8_t flags = 0, version = 0;
  std::uint16_t id = 0, tag = 0;
  std::uint8_t opcode = 0, level = 0;
  Bytes rest{};  // extensions and payload
};

// The header states its own byte order.
PEVENT_EXPORT Result<EventHeader> decode_event_header(const Format& format, Bytes raw);

}  // namespace pevent::tracefs
