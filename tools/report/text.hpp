// The words and numbers that all listings share.
#pragma once

#include <string>
#include <string_view>

#include "sideband/symbols.hpp"
#include "support/escape.hpp"

namespace ptsb::report {

using pevent::support::escape;
using pevent::support::hex;

// Escape codes for a terminal; by default, none.
struct Palette {
  std::string_view faint, function, trouble, reset;

  static Palette terminal() { return {"\x1b[2m", "\x1b[36m", "\x1b[1;33m", "\x1b[m"}; }
  static Palette choose(bool colour) { return colour ? terminal() : Palette{}; }
  [[nodiscard]] std::string paint(std::string_view colour, std::string_view text) const;
};

// perf shows "none" as -1.
constexpr std::int32_t number(auto id) { return static_cast<std::int32_t>(id); }

// Like escape(), but keeps backslashes, since names in a message may be escaped already.
std::string printable(std::string_view message);
// For text that starts a line, where a '#' would make it read as a gap or a comment.
std::string escape_leading_hash(std::string text);
std::string grouped(std::uint64_t count);                         // "1,024"
std::string counted(std::uint64_t count, std::string_view noun);  // "2 gaps"
std::string seconds(Time time);                                   // "12.000000345"
std::string comm_of(const Thread& thread);
std::string file_of(const CodePoint& point);
std::string symbol_text(const Symbol& symbol);  // "main+0x1f"
std::string line_text(const SourceLine& line);  // "main.c:12"
std::string_view name(Ending ending);

// Whole lines that start with '#'.
std::string gap_line(const Gap& gap, const Palette& palette);
std::string event_line(const Event& event, const Palette& palette, const std::string& end);
std::string doubt_opening(const Place& place, Doubt doubt, const Palette& palette);
std::string doubt_closing(const Place& place, const Palette& palette);

}  // namespace ptsb::report
