// The memory of one process, from its core file.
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

  // Nothing if there is no core, or if code has come from it.
  [[nodiscard]] std::optional<std::string> why_unused() const;

  // Replaces an answer that has no bytes, where the core has them. See CodeFinder::locate().
  CodeRange fill_in(CodeRange missing, Address address, Pid process, bool last);

 private:
  // Refuses a core that is of another run or build.
  void check(const LastMappings& mappings_of);
  [[nodiscard]] std::string objection(std::span<const model::Mapping> mappings) const;
  [[nodiscard]] std::string other_build(const model::Origin& origin, Address header) const;

  Search& search_;
  const File* file_ = nullptr;
  std::vector<Pid> owners_;  // empty if the core does not say
  std::string refusal_;
  bool is_given_ = false, is_used_ = false;
};

}  // namespace ptsb::code
