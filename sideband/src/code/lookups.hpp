// Collects the answers that a CodeFinder gave to one of its callers.
#pragma once

#include <set>

#include "code/code_finder.hpp"

namespace ptsb::code {

struct Lookups {
  std::set<const CodeFile*> files;
  std::set<const Missing*> missing;

  void add(const CodeRange& answer);
  void add(const Lookups& others);
};

CodeSource describe(const CodeFinder& finder, const CodeFile& file);
CodeNeeded describe(const CodeFinder& finder, const Lookups& lookups);

}  // namespace ptsb::code
