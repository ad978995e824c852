// What a recording may claim. docs/limits.md lists these for users.
#pragma once

#include <cstdint>

namespace pevent::limit {

inline constexpr std::uint64_t events = 65'536;
inline constexpr std::uint64_t event_ids = 16'777'216;
inline constexpr std::uint64_t cpus = 65'536;
inline constexpr std::uint64_t directory_files = 16'384;
// One record put together from COMPRESSED or Split records.
inline constexpr std::uint64_t wrapped_record_bytes = 256 << 20;
// Decompressed bytes: an allowance, and so many more for each compressed byte.
inline constexpr std::uint64_t decompressed_allowance = 256 << 20, expansion = 2'000;
inline constexpr std::uint64_t tracepoint_fields = 1'024;
// The longest name of an event, or of a tracepoint's system or field. Output repeats such names
// many times.
inline constexpr std::uint64_t name_bytes = 1'024;
// The most errors that are listed for damage that can repeat.
inline constexpr std::uint64_t reported_errors = 100;

}  // namespace pevent::limit
