// Bytes spelled out, and small recordings.
#pragma once

#include <boost/test/unit_test.hpp>
#include <functional>
#include <string>
#include <vector>

#include "pevent/print.hpp"
#include "pevent/reader.hpp"
#include "pevent/sample.hpp"
#include "pevent/sideband_records.hpp"
#include "pevent/writer.hpp"
#include "support/escape.hpp"

namespace pevent::test {

using Buffer = std::vector<std::uint8_t>;
using support::hex;

// Hex digits, with 'text' in quotes and _N for N zero bytes: "0700 'sh' _6".
Buffer spelled(std::string_view spelling);
Buffer operator+(Buffer front, const Buffer& back);
// Little-endian.
void poke(Buffer& bytes, std::size_t offset, std::uint64_t value, std::size_t size = 8);

template <class Body>
Buffer encoded(const Body& body, const SampleId& id = {}, const Layout& layout = {}) {
  Buffer bytes;
  append(bytes, body, id, layout).value();
  return bytes;
}

// The text form, without its offset and its line break.
std::string printed(const Record& record, const tracefs::TracingData* tracing = nullptr);
std::string printed(const Buffer& bytes, const Layout& layout = {});

void check_bytes_and_text(const Buffer& written, std::string_view spelling, std::string_view text,
                          const Layout& layout);

// The body is written as the spelled bytes, which print as the text and are written back unchanged.
template <class Body>
void check_layout(const Body& body, std::string_view spelling, std::string_view text,
                  const Layout& layout = {}, const SampleId& id = {}) {
  check_bytes_and_text(encoded(body, id, layout), spelling, text, layout);
}

Event event_with(std::uint64_t sample_type, std::vector<std::uint64_t> ids = {},
                 std::string name = "");
inline constexpr std::uint64_t tid_and_time = sample_bit::tid | sample_bit::time;

Buffer recording(const std::function<void(Writer&)>& write, const WriterOptions& options = {});
void write_comm(Writer& writer, std::string_view name, std::uint64_t time = 0,
                std::size_t event = 0);
// One event, and a COMM record for each word, at times 1, 2 and so on.
Buffer recording_of(const std::vector<std::string>& names, const WriterOptions& options = {});
// A COMM record's name, or another record's type, for each record: "sh FINISHED_ROUND ls".
std::string story(const Reader& reader, Order order = Order::file);
// All messages, a line each.
std::string messages(const std::vector<Error>& errors);

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

}  // namespace pevent::test
