// Evidence that a file is not the one that ran, for when the recording has no build id for it.
#pragma once

#include <string>

#include "code/code_finder.hpp"
#include "code/files.hpp"

namespace ptsb::code {

class Rebuilds {
 public:
  explicit Rebuilds(const RecordedFacts& facts) : facts_(facts) {}

  // Why the file is probably another build; empty if nothing suggests so. Inode and times count
  // only if it `is_original`, since a copy in a sysroot has its own.
  [[nodiscard]] std::string objection(const File& file, const model::Origin& origin,
                                      bool is_original) const;

 private:
  [[nodiscard]] bool has_other_layout(const ElfFile& elf, const std::string& name) const;
  [[nodiscard]] std::string change_since_recording(const File& file,
                                                   const model::Inode& inode) const;

  RecordedFacts facts_;
};

}  // namespace ptsb::code
