// The memory of one process, from its core file.
#pragma once

#include <vector>

#include "code/search.hpp"

namespace ptsb::code {

class CoreMemory {
 public:
  // With no path, the core that a sysroot holds, if any. Throws if the path is no core file.
  CoreMemory(Search& search, const std::string& path);

  // Replaces an answer that has no bytes, where the core has them. See CodeFinder::locate().
  Located fill_in(Located missing, Address address, Pid process, bool last);

 private:
  Search& search_;
  const File* file_ = nullptr;
  std::vector<Pid> owners_;  // empty if the core does not say
};

}  // namespace ptsb::code
