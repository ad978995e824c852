// Which of this machine's files go into a folder that is made to be sent to others.
#pragma once

#include <string>

#include "code/code_finder.hpp"
#include "code/files.hpp"

namespace ptsb::packing {

// A recording can name any file. A sysroot is the user's word for what it holds; a file outside one
// must be what it claims to be.
class CopyRules {
 public:
  explicit CopyRules(const std::string& sysroot);

  [[nodiscard]] bool in_sysroot(const code::File& file) const;
  // Why its file must stay behind; empty if it may be copied.
  [[nodiscard]] std::string objection(const code::Use& use) const;
  // What may be copied of a file that stands where a perf map would; may be nothing.
  [[nodiscard]] std::string perf_map_text(const code::File& file) const;

 private:
  std::string sysroot_;  // ends in a slash; empty if there is none
};

}  // namespace ptsb::packing
