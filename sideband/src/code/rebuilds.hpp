// Evidence that a file is not the one that ran, for when the recording has no build id for it.
#pragma once

#include <string>

#include "code/code_finder.hpp"
#include "code/files.hpp"

namespace ptsb::code {

// Whether the file on this machine is the very one that was mapped, and no copy.
bool has_inode(const File& file, const model::Inode& inode);
// The same by the number alone, since a container's devices may go by other numbers.
bool has_inode_number(const File& file, const model::Inode& inode);

class RebuildCheck {
 public:
  explicit RebuildCheck(const RecordedFacts& facts) : facts_(facts) {}

  // Why the file is probably another build; empty if nothing suggests so. Inode and times count
  // only if it `is_original`, since a copy in a sysroot has its own.
  [[nodiscard]] std::string objection(const File& file, const model::Origin& origin,
                                      bool is_original) const;
  // Whether the recording was made here, but the mapped file had another inode on another device.
  // That is so for a file in a container.
  [[nodiscard]] bool was_mapped_from_elsewhere(const File& file, const model::Inode& inode) const;

 private:
  [[nodiscard]] bool has_other_layout(const ElfFile& elf, const model::Origin& origin) const;
  [[nodiscard]] std::string change_since_recording(const File& file,
                                                   const model::Inode& inode) const;

  const RecordedFacts& facts_;
};

}  // namespace ptsb::code
