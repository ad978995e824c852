// Finds the root folders of recorded processes that still run, since one in a container has files
// that this machine's paths do not lead to.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "code/code_finder.hpp"

namespace ptsb::code {

class LiveProcesses {
 public:
  explicit LiveProcesses(const RecordedFacts& facts) : facts_(facts) {}

  struct Root {
    std::string path;              // /proc/PID/root
    bool has_mapped_file = false;  // the process has the recorded inode mapped
  };
  // The roots of the processes that have this file mapped. A pid may have been reused, so a process
  // counts only if the inode or the addresses are the recorded ones, or if `has_id` says that a
  // build id will verify the file.
  std::vector<Root> roots_with(const model::Origin& origin, bool has_id);

 private:
  const RecordedFacts& facts_;
  std::optional<std::vector<model::Origin>> mappings_;  // of files, read when first needed
};

}  // namespace ptsb::code
