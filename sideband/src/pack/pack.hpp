// Puts a recording and the code that it needs into one folder.
#pragma once

#include <string>

#include "pack/copies.hpp"
#include "pack/pages_run.hpp"
#include "report/summary/tally.hpp"
#include "sideband/recording.hpp"

namespace ptsb::report {

struct PackOptions {
  std::string folder;
  bool debug_files = false;  // also the separate files with symbols and source lines
};

struct Packed {
  std::uint64_t files = 0;  // of code
  std::uint64_t bytes = 0;  // with the recording
  Copies copies{};
};

// The recording has been decoded whole, and `tally` and `pages` have seen every item. No other
// thread may be running, since a signal that it took would leave the folder half made.
Packed pack(const Recording& recording, const Tally& tally, const PagesRun& pages,
            const PackOptions& options);

}  // namespace ptsb::report
