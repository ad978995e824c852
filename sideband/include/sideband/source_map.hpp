// All lines, functions and conditional branches of a file's code, whether or not they ran.
// Symbols::source_map() makes one.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sideband/items.hpp"

namespace ptsb {

// Addresses are those of Symbols::elf_address(). All text is untrusted bytes.
struct SourceMap {
  struct Line {
    std::uint32_t file = 0;    // index into `files`
    std::uint32_t number = 0;  // 0 if the compiler gave none
  };

  // One copy of a function's code. Each inlined call is a copy, and so is each clone.
  struct Copy {
    std::string name;  // mangled, and the same for all copies; empty for code in no function
    Line declared{};
    Address entry{};
    std::optional<std::uint32_t> inlined_into{};  // index into `copies`, lower than its own
    Line called_at{};                             // if it is inlined
    bool is_part = false;  // it was split from another copy, so entering it is no call
  };

  // Instructions of one line.
  struct Range {
    Address begin{}, end{};
    Line line;
    std::uint32_t copy = 0;  // index into `copies`: the innermost that holds them
  };

  struct Branch {
    Address address{};
    std::uint32_t range = 0;  // index into `ranges`
  };

  std::vector<std::string> files;  // as in a SourceLine
  std::vector<Copy> copies;
  std::vector<Range> ranges;     // by address; empty without debug information
  std::vector<Branch> branches;  // the conditional ones, by address
};

}  // namespace ptsb
