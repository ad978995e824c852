// How often each instruction of the named functions ran, and each of their branches was taken.
#pragma once

#include <map>

#include "report/calls/function_filter.hpp"
#include "sideband/edge_counts.hpp"

namespace ptsb::report {

struct CountedInstruction {
  CodePoint point;
  Bytes bytes;
  Mode mode = Mode::bits64;
  Count count;
  // Of a conditional branch, in certain flow. The rest went where the trace does not say.
  bool is_conditional = false;
  std::uint64_t taken = 0, not_taken = 0;
};

// The code of a named function; or its copies, where it is inlined in `function`.
struct CountedFunction {
  const Function* function = nullptr;
  bool is_whole = false;
  std::map<std::uint64_t, CountedInstruction> instructions;  // by offset
};

class InstructionCounts {
 public:
  // `filter` must outlive this.
  InstructionCounts(Symbols symbols, FunctionFilter& filter)
      : symbols_(std::move(symbols)), filter_(filter) {}

  void add(const Batch& batch);
  // With the instructions that never ran too, and the busiest function first.
  std::vector<CountedFunction> finish();

 private:
  using Instructions = std::vector<CountedInstruction*>;

  Instructions named_in(const Run& run, Pid process);
  bool is_in_named_inline(const CodePoint& point);
  void add_unrun(CountedFunction& counted) const;

  Symbols symbols_;
  FunctionFilter& filter_;
  LookupCache<Instructions> by_block_;
  std::map<std::string, Function> inlined_;
  // By the file and the offset of its start.
  std::map<std::pair<const CodeFile*, std::uint64_t>, CountedFunction> functions_;
};

}  // namespace ptsb::report
