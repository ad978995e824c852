// Source lines of generated code, from a jitdump's debug records.
#pragma once

#include <map>
#include <set>

#include "code/code_finder.hpp"
#include "code/jitdump.hpp"
#include "sideband/symbols.hpp"

namespace ptsb::symbols {

// Whether V8 gave a function this name, such as "JS:*add /srv/app.js:1:13".
bool is_named_by_v8(std::string_view function);

// Each function's lines are read when first needed. Not safe to use from several threads.
class JitLines {
 public:
  JitLines(const code::CodeFinder& finder, const code::File& dump);

  // `offset` is that of an instruction in the dump. The function's name is left empty.
  std::vector<SourceLine> find(std::uint64_t offset);
  // Reads every function's lines. False if there are none.
  bool read_all();
  // Where the dump has the load of this index, if that is this very code.
  [[nodiscard]] std::optional<std::uint64_t> offset_of(std::uint64_t index,
                                                       pevent::Bytes code) const;

 private:
  using Lines = std::vector<code::Jitdump::Line>;
  using Spot = std::pair<std::uint32_t, std::uint32_t>;  // a line and a column

  const Lines& lines_of(const code::Jitdump::Function& function);
  void keep_only_script(Lines& lines) const;
  void mend_inlined_scripts(std::string_view function, Lines& lines);
  void index_baseline_code();

  const code::CodeFinder& finder_;
  const code::File& file_;
  code::Jitdump dump_;
  std::map<std::uint64_t, const code::Jitdump::Function*> by_index_;
  std::map<const code::Jitdump::Function*, Lines> lines_;
  // Of V8's baseline code, which has nothing inlined: by function, and the scripts of all.
  std::map<std::string_view, std::set<Spot>> baseline_spots_;
  std::map<Spot, std::set<std::string_view>> baseline_scripts_;
  bool has_indexed_baseline_ = false;
  std::optional<bool> has_lines_;  // known once all are read
};

}  // namespace ptsb::symbols
