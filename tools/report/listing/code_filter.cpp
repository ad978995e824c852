#include "report/listing/code_filter.hpp"

#include <algorithm>

#include "report/text.hpp"
#include "support/location.hpp"

namespace ptsb::report {

CodeFilter::CodeFilter(std::vector<Word> symbols, std::uint64_t range,
                       const std::vector<std::string>& files)
    : range_(range) {
  for (Word& word : symbols) {
    FunctionFilter function(word.is_name ? std::vector{word.text} : std::vector<std::string>{});
    wanted_.push_back({std::move(word), std::move(function)});
  }
  for (const std::string& name : files) files_.push_back({name});
}

bool CodeFilter::selects_file(const CodeFile* file) {
  if (files_.empty()) return true;
  if (file == nullptr) return false;
  const std::string last_part(pevent::support::base_name(file->name));
  files_tried_.insert(last_part);
  bool has_match = false;
  for (File& one : files_) {
    if (one.name == file->name || one.name == last_part) has_match = one.has_matched = true;
  }
  return has_match;
}

bool CodeFilter::selects(const Symbols& symbols, const CodePoint& point) {
  const std::lock_guard lock(mutex_);
  if (!selects_file(point.file)) return false;
  if (wanted_.empty()) return true;
  const Function& function = *symbols.symbol(point).function;
  bool has_match = false;
  for (Wanted& one : wanted_) {
    const std::optional<Address>& start = one.word.address;
    const bool is_in_range = start && point.address >= *start && point.address - *start < range_;
    if (is_in_range || one.function.matches(function)) has_match = one.has_matched = true;
  }
  return has_match;
}

std::vector<std::string> CodeFilter::remarks() const {
  std::vector<std::string> remarks;
  for (const File& one : files_) {
    if (one.has_matched) continue;
    remarks.push_back("no file in the flow goes by the name " + one.name +
                      nearest_remark(one.name, files_tried_));
  }
  for (const Wanted& one : wanted_) {
    if (one.has_matched) continue;
    remarks.push_back(one.word.is_name ? one.function.remarks().front()
                                       : "no instruction in the flow is at " + one.word.text);
  }
  return remarks;
}

}  // namespace ptsb::report
