#include "report/calls/function_filter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <numeric>

#include "report/text.hpp"

namespace ptsb::report {
namespace {

// The fewest letters to add, drop or replace so that `typed` is a part of `name`.
std::size_t edits_to_fit(std::string_view typed, std::string_view name) {
  std::vector<std::size_t> edits(typed.size() + 1);
  std::iota(edits.begin(), edits.end(), 0);
  std::size_t fewest = edits.back();
  for (const char letter : name) {
    for (std::size_t at = 1, diagonal = 0; at < edits.size(); ++at) {
      const std::size_t replaced = diagonal + (typed[at - 1] != letter ? 1 : 0);
      diagonal = std::exchange(edits[at], std::min({replaced, edits[at] + 1, edits[at - 1] + 1}));
    }
    fewest = std::min(fewest, edits.back());
  }
  return fewest;
}

}  // namespace

std::vector<std::string> nearest_names(std::string_view pattern,
                                       const std::set<std::string>& names) {
  constexpr std::size_t most_names = 3;
  std::string typed = boost::to_lower_copy(short_name(pattern));
  std::erase(typed, '*');
  std::set<std::tuple<std::size_t, std::size_t, std::string>> ranked;
  for (const std::string& name : names) {
    const std::size_t edits = edits_to_fit(typed, boost::to_lower_copy(name));
    const std::size_t excess =
        std::max(name.size(), typed.size()) - std::min(name.size(), typed.size());
    if (2 * edits <= typed.size()) ranked.emplace(edits, excess, name);
  }
  std::vector<std::string> best;
  for (const auto& [edits, excess, name] : ranked) {
    if (best.size() < most_names) best.push_back(escape(name));
  }
  return best;
}

std::string nearest_remark(std::string_view pattern, const std::set<std::string>& names) {
  const std::vector<std::string> best = nearest_names(pattern, names);
  return best.empty() ? "" : fmt::format("; nearest: {}", fmt::join(best, ", "));
}

FunctionFilter::FunctionFilter(const std::vector<std::string>& patterns) {
  for (const std::string& text : patterns) patterns_.push_back({text, FunctionPattern(text)});
}

bool FunctionFilter::try_patterns(const Function& function) {
  bool has_match = false;
  for (Pattern& one : patterns_) {
    if (one.pattern.matches(function.name)) has_match = one.has_matched = true;
  }
  if (function.named && !std::ranges::all_of(patterns_, &Pattern::has_matched))
    names_tried_.insert(short_name(function.name));
  return has_match;
}

StackOptions FunctionFilter::stack_options(const Naming& naming) {
  if (naming.inlined || empty()) return report::stack_options(naming);
  return {[this](const Function& function) { return matches(function); }};
}

std::vector<std::string> FunctionFilter::remarks() const {
  std::vector<std::string> remarks;
  for (const Pattern& one : patterns_) {
    if (one.has_matched) continue;
    remarks.push_back("no function in the flow goes by the name " + one.text +
                      nearest_remark(one.text, names_tried_));
  }
  return remarks;
}

StackOptions stack_options(const Naming& naming) {
  if (!naming.inlined) return {};
  return {[](const Function&) { return true; }};
}

}  // namespace ptsb::report
