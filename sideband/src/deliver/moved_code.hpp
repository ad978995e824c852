// mremap writes no record, so code that it moves over other code is decoded as the old code. The
// trace shows the system call, and those of its arguments that are constants in the code.
#pragma once

#include <map>
#include <set>

#include "deliver/decoded_piece.hpp"

namespace ptsb::flow {

bool may_end_in_mremap(const Block& block);
// For runs whose last block may end in mremap: that system call, unless it is on behalf of the C
// library's realloc. `callers` is the return stack after them.
Mremap own_mremap(std::span<const Run> runs, const ReturnStack& callers, const CodeView& code);

// Puts a program's flow in doubt once it has called mremap to replace what was at an address, or
// while it had code to move.
class MovedCode {
 public:
  explicit MovedCode(const code::CodeFinder& finder) : finder_(finder) {}

  // Takes each item in order.
  void add_doubt(DecodedItem& decoded);

 private:
  [[nodiscard]] bool has_code_to_move(const Program& program, std::uint32_t version) const;
  bool is_likely_for_code(const DecodedItem& decoded);
  [[nodiscard]] bool may_have_moved_code(const DecodedItem& decoded) const;

  const code::CodeFinder& finder_;
  std::map<const Program*, Tick> moved_;             // and when
  std::map<const Program*, std::uint32_t> checked_;  // the last version that had nothing to move
  std::set<const ProcessLife*> runs_generated_code_;
};

}  // namespace ptsb::flow
