#include "report/profile/table.hpp"

#include <algorithm>
#include <span>

namespace ptsb::report {

std::string Table::text(std::string_view indent) const {
  std::vector<std::size_t> widths(rows_[0].size() - 1);
  for (const auto& cells : std::span(rows_).subspan(1)) {
    for (std::size_t column = 0; column < widths.size(); ++column) {
      if (cells[column].empty()) continue;
      widths[column] = std::max({widths[column], cells[column].size(), rows_[0][column].size()});
    }
  }
  std::string text;
  for (const auto& cells : rows_) {
    text += indent;
    for (std::size_t column = 0; column < widths.size(); ++column) {
      if (widths[column] == 0) continue;
      text.append(widths[column] - cells[column].size(), ' ').append(cells[column]).append("  ");
    }
    text.append(cells.back()).append(1, '\n');
  }
  return text;
}

}  // namespace ptsb::report
