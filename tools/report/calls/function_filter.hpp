// The functions that a user has named.
#pragma once

#include <set>
#include <utility>
#include <vector>

#include "sideband/call_stacks.hpp"
#include "sideband/function_names.hpp"
#include "sideband/lookup_cache.hpp"

namespace ptsb::report {

// How functions appear in a report.
struct Naming {
  bool inlined = false;  // as frames of their own
  bool is_short = false;

  [[nodiscard]] std::string of(std::string_view name) const {
    return is_short ? short_name(name) : std::string(name);
  }
};

class FunctionFilter {
 public:
  explicit FunctionFilter(const std::vector<std::string>& patterns = {});

  [[nodiscard]] bool empty() const { return patterns_.empty(); }
  bool matches(const Function& function) {
    return !empty() && known_.get(&function, {}, [&] { return try_patterns(function); });
  }
  // An inlined function that matches always gets a frame. The result points to this filter.
  [[nodiscard]] StackOptions stack_options(const Naming& naming);
  // One for each pattern that has not matched, with the nearest names that were tried.
  [[nodiscard]] std::vector<std::string> remarks() const;

 private:
  struct Pattern {
    std::string text;
    FunctionPattern pattern;
    bool has_matched = false;
  };

  bool try_patterns(const Function& function);

  std::vector<Pattern> patterns_;
  LookupCache<bool> known_;
  std::set<std::string> names_tried_;
};

// Follows how deep one thread is in a call of a chosen function, or in what that jumped to.
class ChosenCalls {
 public:
  void enter(bool is_chosen) {
    const bool goes_on = std::exchange(is_in_tail_call_, false);
    if (depth_ != 0 || goes_on || is_chosen) ++depth_;
  }
  void leave(const Frame& frame, CallObserver::Exit exit) {
    if (depth_ == 0 || --depth_ != 0) return;
    is_in_tail_call_ =
        exit == CallObserver::Exit::tail_call || frame.kind == Frame::Kind::lazy_binding;
  }
  // Frames, from the outermost chosen one on.
  [[nodiscard]] std::size_t depth() const { return depth_; }

 private:
  std::size_t depth_ = 0;
  bool is_in_tail_call_ = false;
};

// The few of `names` that are most like what was typed, escaped.
std::vector<std::string> nearest_names(std::string_view pattern,
                                       const std::set<std::string>& names);
// "; nearest: a, b", or nothing.
std::string nearest_remark(std::string_view pattern, const std::set<std::string>& names);

// For a report that chooses no functions.
StackOptions stack_options(const Naming& naming);

}  // namespace ptsb::report
