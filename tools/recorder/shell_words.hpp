// Between a list of words and a line for a shell.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace ptsb::recorder {

using Words = std::vector<std::string>;

// One line of printable ASCII, from which bash gets the same words.
std::string shell_line(const Words& words);
// Honours quotes and backslashes, and expands nothing. Nothing if a quote is left open.
std::optional<Words> shell_words(const std::string& line);

}  // namespace ptsb::recorder
