#include "parts.hpp"

namespace ptsb::test {

constexpr std::string_view part_mark = "\n--part--\n";

std::string join_parts(const std::vector<std::string_view>& parts) {
  std::string input;
  for (const std::string_view part : parts) input.append(part).append(part_mark);
  return input;
}

std::vector<std::string_view> split_parts(pevent::Bytes input) {
  std::vector<std::string_view> parts;
  for (std::string_view rest = pevent::as_text(input); !rest.empty();) {
    parts.push_back(rest.substr(0, rest.find(part_mark)));
    rest.remove_prefix(std::min(rest.size(), parts.back().size() + part_mark.size()));
  }
  return parts;
}

}  // namespace ptsb::test
