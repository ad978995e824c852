// What to type in place of a word that ptsb does not know, above all one of perf's.
#pragma once

#include <span>

#include "command.hpp"

namespace ptsb::cli {

// For a word that is no command.
std::string command_hint(const std::string& word, std::span<const Synopsis> commands);
// A sentence for each unknown option among `words`.
std::vector<std::string> option_hints(std::span<const std::string> words,
                                      std::span<const Synopsis> commands);
// For a field of `perf script -F` that ptsb lacks; empty if there is none.
std::string_view hint_for_field(std::string_view field);

}  // namespace ptsb::cli
