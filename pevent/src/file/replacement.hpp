// Which existing files an output may overwrite.
#pragma once

#include <cstdint>
#include <string>

#include "pevent/error.hpp"

namespace pevent {

// Each allows what those before it do. None allows a program.
enum class Replaces : std::uint8_t {
  text,       // as every report is
  recording,  // in one file
  any_data,   // for bare records, which have no signature
};

// Fails with ErrorCode::invalid if the file at `path` is something else. Streams always pass.
Result<void> check_replaceable(const std::string& path, Replaces allowed);

inline Error not_replaced(const std::string& path, const std::string& what) {
  return {ErrorCode::invalid, path, {}, "is " + what + ", and is not replaced"};
}

}  // namespace pevent
