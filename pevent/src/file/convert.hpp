// Copies a recording into another form.
#pragma once

#include "pevent/clock.hpp"
#include "pevent/reader.hpp"

namespace pevent {

// What is not set stays as it is in the input. A directory becomes a file.
struct ConvertOptions {
  std::optional<Form> form{};
  std::optional<int> compression_level{};    // 0 decompresses
  std::optional<std::int64_t> tsc_offset{};  // times become the TSC plus this
};

// Gives what the output could not hold. On failure there is no output. The input's damage is marked
// in the output. The input itself is replaced only if the output holds all of it.
Result<std::vector<Error>> convert(const Reader& input, const std::string& path,
                                   const ConvertOptions& options);

}  // namespace pevent
