// Lists the code that belongs in the image of a libipt decoder that the caller runs.
#pragma once

#include <functional>

#include "walk/code_view.hpp"

namespace ptsb::flow {

// All that determines the contents of a libipt image.
struct ImageCode {
  CodeView view;
  Mode mode = Mode::bits64;  // of its user code, which picks the vdso

  auto operator<=>(const ImageCode&) const = default;
};

// Visits every range of user and kernel code, in address order.
void for_each_range(const code::CodeFinder& finder, const ImageCode& code,
                    const std::function<void(const code::CodeRange&)>& visit);

}  // namespace ptsb::flow
