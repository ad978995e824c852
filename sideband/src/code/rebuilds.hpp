// Evidence that a file is not the one that ran, for when the recording has no build id for it.
#pragma once

#include <string>

#include "code/code_finder.hpp"
#include "code/files.hpp"

namespace ptsb::code {

class Rebuilds {
 public:
  explicit Rebuilds(const RecordedFacts& facts) : facts_(facts) {}

  // What speaks against the file; empty if nothing does. A copy in a sysroot has its own inode and
  // times, so those count only for a file that `is_in_place`.
  [[nodiscard]] std::string objection(const File& file, const model::Origin& origin,
                                      bool is_in_place) const;

 private:
  [[nodiscard]] bool has_other_layout(const ElfFile& elf, const std::string& name) const;
  [[nodiscard]] std::string change_in_place(const File& file, const model::Inode& inode) const;

  RecordedFacts facts_;
};

}  // namespace ptsb::code
