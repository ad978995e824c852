#include "symbols/jit_lines.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "code/files.hpp"

namespace ptsb::symbols {
namespace {

constexpr std::string_view v8_baseline = "JS:^", v8_maglev = "JS:+", v8_turbofan = "JS:*";

}  // namespace

bool is_named_by_v8(std::string_view function) {
  const std::string_view kind = function.substr(0, function.find(':') + 1);
  return kind == "JS:" || kind == "LazyCompile:" || kind == "Function:" || kind == "Script:" ||
         kind == "Eval:" || kind == "InterpretedFunction:";
}

JitLines::JitLines(const code::CodeFinder& finder, const code::File& dump)
    : finder_(finder), file_(dump), dump_(code::Jitdump::read(dump.load_all())) {
  for (const code::Jitdump::Function& function : dump_.functions) {
    by_index_[function.index] = &function;
  }
}

std::vector<SourceLine> JitLines::find(std::uint64_t offset) {
  const code::Jitdump::Function* const function = dump_.function_at(offset);
  if (function == nullptr) return {};
  const Lines& lines = lines_of(*function);
  const auto next =
      std::ranges::upper_bound(lines, offset - function->offset, {}, &code::Jitdump::Line::offset);
  if (next == lines.begin()) return {};
  const code::Jitdump::Line& found = *std::prev(next);
  if (found.file.empty() && found.line == 0) return {};
  return {{.file = std::string(found.file.empty() ? "??" : found.file), .line = found.line}};
}

bool JitLines::read_all() {
  if (has_lines_) return *has_lines_;
  bool has_lines = false;
  for (const auto& function : dump_.functions) has_lines |= !lines_of(function).empty();
  return has_lines_.emplace(has_lines);
}

std::optional<std::uint64_t> JitLines::offset_of(std::uint64_t index, pevent::Bytes code) const {
  const auto found = by_index_.find(index);
  if (found == by_index_.end()) return {};
  const code::Jitdump::Function& function = *found->second;
  if (!std::ranges::equal(code, file_.bytes.subspan(function.offset, function.size))) return {};
  return function.offset;
}

const JitLines::Lines& JitLines::lines_of(const code::Jitdump::Function& function) {
  if (const auto known = lines_.find(&function); known != lines_.end()) return known->second;
  std::optional<Lines> lines = dump_.lines_of(function);
  if (!lines) {
    finder_.warn(
        fmt::format("{}: source lines are missing, since the debug record at offset {} is damaged",
                    file_.path, function.debug_record.data() - file_.bytes.data()));
    lines.emplace();
  }
  if (function.name.starts_with(v8_baseline) && !lines->empty()) keep_only_script(*lines);
  if (function.name.starts_with(v8_maglev) || function.name.starts_with(v8_turbofan)) {
    mend_inlined_scripts(function.name, *lines);
  }
  return lines_[&function] = *std::move(lines);
}

// For baseline code, V8 writes offsets into the bytecode as if they were into the machine code. So
// the line is known only if the function has just one.
void JitLines::keep_only_script(Lines& lines) const {
  const auto differ = [](const auto& one, const auto& other) { return one.line != other.line; };
  const bool is_one_line = std::ranges::adjacent_find(lines, differ) == lines.end();
  lines = {{.line = is_one_line ? lines.front().line : 0, .file = lines.front().file}};
  if (is_one_line) return;
  finder_.warn(file_.path +
               ": functions named JS:^ have line 0, since V8 does not say where the lines of its "
               "baseline code are");
}

// V8 gives a line of an inlined function the script of the function that it was inlined into. What
// is hot enough for that has had baseline code before, so the line and column tell the true script.
void JitLines::mend_inlined_scripts(std::string_view function, Lines& lines) {
  const auto differ = [](const auto& one, const auto& other) { return one.file != other.file; };
  if (std::ranges::adjacent_find(lines, differ) != lines.end()) return;  // this V8 tells them apart
  index_baseline_code();
  const auto own = baseline_spots_.find(function.substr(v8_baseline.size()));
  for (code::Jitdump::Line& line : lines) {
    const Spot spot{line.line, line.column};
    if (function.ends_with(fmt::format(":{}:{}", line.line, line.column))) continue;
    if (own != baseline_spots_.end() && own->second.contains(spot)) continue;
    const auto scripts = baseline_scripts_.find(spot);
    if (own == baseline_spots_.end()) {
      // Any line may be its own, so V8's word stands unless another script has that spot.
      if (scripts != baseline_scripts_.end() && !scripts->second.contains(line.file))
        line.file = {};
    } else {
      const bool is_clear = scripts != baseline_scripts_.end() && scripts->second.size() == 1;
      line.file = is_clear ? *scripts->second.begin() : std::string_view();
    }
  }
}

void JitLines::index_baseline_code() {
  if (std::exchange(has_indexed_baseline_, true)) return;
  for (const code::Jitdump::Function& function : dump_.functions) {
    if (!function.name.starts_with(v8_baseline)) continue;
    for (const code::Jitdump::Line& line : dump_.lines_of(function).value_or(Lines())) {
      baseline_spots_[function.name.substr(v8_baseline.size())].emplace(line.line, line.column);
      baseline_scripts_[{line.line, line.column}].insert(line.file);
    }
  }
}

}  // namespace ptsb::symbols
