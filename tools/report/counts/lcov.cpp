#include "report/counts/lcov.hpp"

#include <fmt/core.h>

#include <boost/algorithm/string/replace.hpp>
#include <iterator>
#include <set>

#include "report/text.hpp"

namespace ptsb::report {
namespace {

// lcov knows a function only by its name, which a comma would end.
void append_lcov_functions(std::string& text, const SourceCoverage& source) {
  std::string calls;
  std::set<std::string> names;
  std::size_t hit = 0;
  for (const auto& [function, count] : source.functions) {
    std::string name = boost::replace_all_copy(escape(function.second), ",", "\\x2c");
    if (!names.insert(name).second) name += fmt::format(":{}", function.first);
    text += fmt::format("FN:{},{}\n", function.first, name);
    calls += fmt::format("FNDA:{},{}\n", count, name);
    hit += count != 0 ? 1 : 0;
  }
  text += calls + fmt::format("FNF:{}\nFNH:{}\n", source.functions.size(), hit);
}

// All arms of a line are in one block, as gcov numbers them.
void append_lcov_branches(std::string& text, const SourceCoverage& source) {
  std::uint32_t line = 0, arm = 0;
  std::size_t hit = 0;
  for (const auto& [key, branch] : source.branches) {
    if (key.line != line) arm = 0;
    line = key.line;
    for (const std::uint64_t count : {branch.not_taken, branch.taken}) {
      fmt::format_to(std::back_inserter(text), "BRDA:{},0,{},{}\n", line, arm++,
                     branch.reached != 0 ? std::to_string(count) : "-");
      hit += count != 0 ? 1 : 0;
    }
  }
  text += fmt::format("BRF:{}\nBRH:{}\n", 2 * source.branches.size(), hit);
}

}  // namespace

std::string lcov_record(const std::string& path, const SourceCoverage& source) {
  std::string text = "TN:\nSF:" + path + '\n';
  append_lcov_functions(text, source);
  append_lcov_branches(text, source);
  std::size_t hit = 0;
  for (const auto& [line, count] : source.lines) {
    fmt::format_to(std::back_inserter(text), "DA:{},{}\n", line, count);
    hit += count != 0 ? 1 : 0;
  }
  return text + fmt::format("LF:{}\nLH:{}\nend_of_record\n", source.lines.size(), hit);
}

}  // namespace ptsb::report
