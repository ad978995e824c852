// Text in columns, each as wide as it needs to be.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ptsb::report {

// The last column is aligned left, and the others right. A column with no text is left out.
class Table {
 public:
  explicit Table(std::vector<std::string> headings) : rows_{std::move(headings)} {}

  void add(std::vector<std::string> cells) { rows_.push_back(std::move(cells)); }
  [[nodiscard]] bool empty() const { return rows_.size() == 1; }
  [[nodiscard]] std::string text(std::string_view indent = "") const;

 private:
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace ptsb::report
