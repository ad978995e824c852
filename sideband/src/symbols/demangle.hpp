// Turns the mangled names of C++ and Rust into those of the source.
#pragma once

#include <string>
#include <string_view>

namespace ptsb::symbols {

inline bool is_mangled(std::string_view name) {
  return name.starts_with("_Z") || name.starts_with("_R");
}

// Any other name, and one that would come out too long, is given back as it is.
std::string demangle(std::string_view name);

}  // namespace ptsb::symbols
