// Function names as people read and type them. All text is untrusted bytes.
#pragma once

#include <string>
#include <string_view>

#include "sideband/items.hpp"

namespace ptsb {

// Without its return type, template arguments, parameters and marks of cloning. So
// "int ns::W<int>::run<char>(char) const [clone .isra.0]" gives "ns::W::run".
PTSB_EXPORT std::string short_name(std::string_view name);

// Matches a function by its whole name, its mangled name, or the last parts of its name, such as
// "run" or "W::run". Template arguments and parameters count only where the pattern has them, and a
// leading "::" stands for the global scope. A shell pattern may match any of those forms.
class PTSB_EXPORT FunctionPattern {
 public:
  explicit FunctionPattern(std::string_view text);
  [[nodiscard]] bool matches(std::string_view name) const;

 private:
  std::string text_;
};

}  // namespace ptsb
