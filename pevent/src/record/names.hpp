// Record types and sample types by name, as users read and type them.
#pragma once

#include <optional>
#include <string>

#include "pevent/record.hpp"

namespace pevent {

// Whether the type has a description.
bool is_known(RecordType type);

// "MMAP2" in any case, with or without PERF_RECORD_; or a number.
std::optional<RecordType> record_type_named(std::string_view text);
// "tid,time,cpu" in any case, with or without PERF_SAMPLE_; or a number, such as 0x86.
std::optional<std::uint64_t> sample_type_named(std::string_view text);
// "IP|TID|TIME".
std::string sample_type_names(std::uint64_t sample_type);

}  // namespace pevent
