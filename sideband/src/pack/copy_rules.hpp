// Which of this machine's files go into a folder that is made to be sent to others.
#pragma once

#include <string>
#include <vector>

#include "code/code_finder.hpp"
#include "code/files.hpp"

namespace ptsb::packing {

// A recording can name any file of this machine, a secret one too. Files in the user's sysroot are
// trusted. One outside it is copied only if it really is a program, a jitdump or a perf map.
class CopyRules {
 public:
  explicit CopyRules(const std::vector<std::string>& sysroots);

  [[nodiscard]] bool in_sysroot(const code::File& file) const;
  // Why its file must not be copied; empty if it may be.
  [[nodiscard]] std::string objection(const code::FoundFile& use) const;
  // What may be copied of a file at a perf map's path: outside a sysroot, only its valid lines.
  [[nodiscard]] std::string perf_map_text(const code::File& file) const;

 private:
  std::vector<std::string> sysroots_;  // each ends in a slash
};

}  // namespace ptsb::packing
