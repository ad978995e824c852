// Source lines and inlined calls, from DWARF.
#pragma once

#include <memory>

#include "code/files.hpp"
#include "sideband/symbols.hpp"

namespace ptsb::symbols {

// Each compilation unit is read when first needed. Not safe to use from several threads.
class SourceLines {
 public:
  // `shared` is the dwz file that goes with it, or null.
  SourceLines(const code::File& file, const code::File* shared);
  ~SourceLines();

  // `address` is the one that the file was linked for. A function's name may be empty.
  std::vector<SourceLine> find(std::uint64_t address);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ptsb::symbols
