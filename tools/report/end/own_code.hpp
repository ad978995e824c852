// Tells the program's own part of a stack from the system's libraries above it.
#pragma once

#include "report/calls/stack_text.hpp"

namespace ptsb::report {

class OwnCode {
 public:
  // `stack` is outermost first, and its kernel frames are left out.
  OwnCode(std::span<const Frame> stack, const StackWriter& writer);

  // "in main at main.c:12", or "in read, called from main at main.c:12". Empty for no stack.
  [[nodiscard]] const std::string& words() const { return words_; }
  [[nodiscard]] bool has_line() const { return has_line_; }
  // Whether a function above the program's own matches one of these shell patterns.
  [[nodiscard]] bool is_in(std::initializer_list<const char*> patterns) const;
  // Whether a function since the innermost signal has one of these names, unless it is sure to be
  // the program's own. Without lines, a static program looks like its C library.
  [[nodiscard]] bool is_under(std::initializer_list<std::string_view> names) const;
  // The program's innermost instruction, if any.
  [[nodiscard]] const CodePoint& point() const { return point_; }

 private:
  std::vector<std::string> library_names_;  // short, innermost first
  std::vector<std::string> names_since_signal_;
  std::string words_;
  CodePoint point_;
  bool has_line_ = false;
};

// The frames before the thread last entered the kernel.
std::span<const Frame> user_part(std::span<const Frame> stack);

}  // namespace ptsb::report
