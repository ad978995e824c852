// What linkers call the sections of an ELF file.
#pragma once

#include <string_view>

namespace pevent::support {

inline bool is_plt(std::string_view section) {
  return section.starts_with(".plt") || section == ".iplt";
}

}  // namespace pevent::support
