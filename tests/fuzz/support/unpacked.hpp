// A fuzzer input that holds a byte of options, a perf.data, and the name and content of each file
// in its sysroot.
#pragma once

#include <optional>

#include "sideband/flow.hpp"
#include "support/scratch.hpp"

namespace ptsb::test {

struct Unpacked {
  explicit Unpacked(Bytes input);

  Scratch folder;
  std::optional<Recording> recording;  // if it opens
  FlowOptions options;
};

}  // namespace ptsb::test
