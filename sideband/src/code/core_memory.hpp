// Takes code from a process's core file where no other file has it, after checking that the core is
// from the recorded run.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "code/search.hpp"

namespace ptsb::code {

class CoreMemory {
 public:
  // With no path, the core that a sysroot holds, if any. Throws if the path is no core file.
  CoreMemory(Search& search, const std::string& path, const LastMappings& mappings_of);

  // A warning if the core was refused, or if the user named it and no code came from it.
  [[nodiscard]] std::optional<std::string> why_unused() const;

  // Nothing if the core was refused. A core that gives a signal counts as used.
  std::optional<ElfFile::CoreSignal> signal();

  // Null unless the core is of this process, and was not refused. It then counts as used.
  const File* file_of(Pid process);

  // Replaces `missing` with the core's bytes, or adds why it has none. See CodeFinder::locate().
  CodeRange fill_in(CodeRange missing, Address address, Pid process, bool last);

 private:
  // Refuses a core that is of another run or build.
  void check(const LastMappings& mappings_of);
  // Both return why the core does not match the recording, or "".
  [[nodiscard]] std::string objection(std::span<const model::Mapping> mappings) const;
  [[nodiscard]] std::string other_build(const model::Origin& origin, Address header) const;

  Search& search_;
  const File* file_ = nullptr;
  std::vector<Pid> owners_;  // empty if the core does not say
  std::string refusal_;
  bool is_given_ = false, is_used_ = false;
};

}  // namespace ptsb::code
