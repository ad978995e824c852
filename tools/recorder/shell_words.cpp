#include "recorder/shell_words.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

namespace ptsb::recorder {
namespace {

std::string shell_word(const std::string& word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("%+,-./:=@_").find(static_cast<char>(letter)) != std::string::npos;
  };
  const auto fits_quotes = [](char letter) {
    return letter >= ' ' && letter <= '~' && letter != '\'';
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  if (std::ranges::all_of(word, fits_quotes)) return '\'' + word + '\'';
  std::string text = "$'";
  for (const char letter : word) {
    text += fits_quotes(letter) && letter != '\\'
                ? std::string(1, letter)
                : fmt::format("\\x{:02x}", static_cast<unsigned char>(letter));
  }
  return text + '\'';
}

}  // namespace

std::string shell_line(const Words& words) {
  std::string line;
  for (const std::string& word : words) {
    if (!line.empty()) line += ' ';
    line += shell_word(word);
  }
  return line;
}

std::optional<Words> shell_words(const std::string& line) {
  Words words;
  bool in_word = false;
  char quote = 0;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char letter = line[at];
    if (quote == 0 && std::isspace(static_cast<unsigned char>(letter)) != 0) {
      in_word = false;
      continue;
    }
    if (!in_word) words.emplace_back();
    in_word = true;
    if (letter == '\\' && quote != '\'' && at + 1 < line.size()) {
      words.back() += line[++at];
    } else if (quote == 0 && (letter == '\'' || letter == '"')) {
      quote = letter;
    } else if (letter == quote) {
      quote = 0;
    } else {
      words.back() += letter;
    }
  }
  return quote == 0 ? std::optional(words) : std::nullopt;
}

}  // namespace ptsb::recorder
