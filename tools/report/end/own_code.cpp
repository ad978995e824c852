#include "report/end/own_code.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "report/system_code.hpp"

namespace ptsb::report {
namespace {

// A function on the stack: real, inlined, or replaced by a tail call.
struct Level {
  CodePoint point;
  std::string function;
  std::optional<SourceLine> line;
  bool is_handler = false;
};

bool is_own(const Level& level) {
  return !is_system_library(level.point.file) &&
         !(level.line && is_system_source(level.line->file));
}

// Innermost first, and no further than frames are known.
std::vector<Level> levels_of(std::span<const Frame> stack, const Symbols& symbols) {
  constexpr std::size_t most_levels = 256;
  std::vector<Level> levels;
  const auto add = [&](const CodePoint& point, const Function& function) {
    const std::vector<SourceLine> lines = symbols.source(point);
    for (const SourceLine& line : lines) levels.push_back({point, line.function, line});
    // A symbol is what the caller wrote; debug information may have a name like __GI___read.
    if (lines.empty()) levels.push_back({point, function.name, {}});
    if (function.named) levels.back().function = function.name;
  };
  for (auto frame = stack.rbegin(); frame != stack.rend() && levels.size() < most_levels; ++frame) {
    if (frame->kind == Frame::Kind::unknown) break;
    add(frame->at, *frame->function);
    if (frame->jumped_from.file != nullptr && frame->origin != Frame::Kind::started)
      add(frame->jumped_from, *symbols.symbol(frame->jumped_from).function);
    levels.back().is_handler = frame->origin == Frame::Kind::signal;
  }
  return levels;
}

}  // namespace

std::span<const Frame> user_part(std::span<const Frame> stack) {
  const auto is_user = [](const Frame& frame) {
    return frame.kind != Frame::Kind::unknown && raw(frame.at.address) >> 63 == 0;
  };
  const auto last = std::find_if(stack.rbegin(), stack.rend(), is_user);
  return stack.first(static_cast<std::size_t>(stack.rend() - last));
}

OwnCode::OwnCode(std::span<const Frame> stack, const StackWriter& writer) {
  const auto user = user_part(stack);
  const std::vector<Level> levels = levels_of(user.empty() ? stack : user, writer.symbols());
  if (levels.empty()) return;
  for (const Level& level : levels) {
    if (level.line && is_own(level)) break;
    names_since_signal_.push_back(short_name(level.function));
    if (level.is_handler) break;
  }
  // In a static program, only lines tell its code from the C library's.
  auto own = std::ranges::find_if(levels, is_own);
  if (const auto with_line = std::find_if(own, levels.end(),
                                          [&](const Level& level) {
                                            return is_own(level) && level.line &&
                                                   level.point.file == own->point.file;
                                          });
      with_line != levels.end()) {
    own = with_line;
  }
  for (auto level = levels.begin(); level != own; ++level)
    library_names_.push_back(short_name(level->function));
  has_line_ = own != levels.end() && own->line;
  if (own == levels.end()) own = levels.begin();
  if (!own->line) library_names_.push_back(short_name(own->function));

  point_ = own->point;
  words_ = "in ";
  if (own != levels.begin())
    words_ += writer.function_text(short_name(own[-1].function)) + ", called from ";
  words_ += own->line ? writer.where(*own->line) : writer.where(own->point);
}

bool OwnCode::is_in(std::initializer_list<const char*> patterns) const {
  return std::ranges::any_of(library_names_, [&](const std::string& name) {
    return std::ranges::any_of(
        patterns, [&](const char* pattern) { return ::fnmatch(pattern, name.c_str(), 0) == 0; });
  });
}

bool OwnCode::is_under(std::initializer_list<std::string_view> names) const {
  return std::ranges::find_first_of(names_since_signal_, names) != names_since_signal_.end();
}

}  // namespace ptsb::report
