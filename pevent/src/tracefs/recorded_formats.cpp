#include "tracefs/recorded_formats.hpp"

namespace pevent::tracefs {

TracingData recorded_formats(const Reader& reader) {
  const Bytes stored = reader.features().tracing_data;
  auto parsed = parse_tracing_data(stored);
  TracingData data = parsed ? std::move(*parsed) : TracingData{.damage = {parsed.error()}};
  const std::uint64_t start = reinterpret_cast<std::uintptr_t>(stored.data()) -
                              reinterpret_cast<std::uintptr_t>(reader.bytes().data());
  for (Error& error : data.damage) {
    error.file = reader.name();
    error.offset = start + error.offset.value_or(0);
    // Bytes that came out of a compressed record have no offset in the file.
    if (start >= reader.bytes().size()) error.offset.reset();
  }
  return data;
}

}  // namespace pevent::tracefs
