// The input is tracing data or a format file, and serves as the raw data too.
#include "pevent/tracefs.hpp"

#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace tracefs = pevent::tracefs;
  const pevent::Bytes input(data, size);
  if (const auto tracing = tracefs::parse_tracing_data(input)) to_bytes(*tracing);
  const auto format = tracefs::parse_format(pevent::as_text(input));
  if (!format) return 0;

  for (const tracefs::Field& field : format->fields) {
    if (const auto value = decode(field, input))
      static_cast<void>(value->integer(value->count() - 1));
  }
  static_cast<void>(decode_event_header(*format, input));
  const auto again = tracefs::parse_format(to_text(*format));
  if (!again || again->fields.size() + again->common_fields.size() !=
                    format->fields.size() + format->common_fields.size())
    std::abort();
  return 0;
}
