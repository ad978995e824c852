#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "report/disassembly.hpp"
#include "report/end/end_report.hpp"
#include "support/location.hpp"

namespace ptsb::report {
namespace {

class EndText {
 public:
  EndText(const ThreadEnd& end, const Symbols& symbols, const Palette& palette)
      : end_(end), symbols_(symbols), palette_(palette) {}

  std::string text() && {
    add_heading();
    add_stack();
    add_steps("Last calls", end_.calls, &EndText::call_text);
    add_steps("Last instructions", end_.instructions, &EndText::instruction_text);
    return std::move(text_);
  }

 private:
  void add_line(const std::string& line) { text_ += line + '\n'; }
  void add_warning(const std::string& line) { add_line(palette_.paint(palette_.trouble, line)); }
  [[nodiscard]] std::string function_text(std::string_view name) const {
    return palette_.paint(palette_.function, escape(name));
  }

  // "main at main.c:12", or without debug information, "main+0x1f".
  [[nodiscard]] std::string where(const CodePoint& point) const {
    const std::vector<SourceLine> lines = symbols_.source(point);
    if (lines.empty())
      return palette_.paint(palette_.function, symbol_text(symbols_.symbol(point)));
    SourceLine line = lines.front();
    line.file = std::string(pevent::support::base_name(line.file));
    return function_text(line.function) + " at " + line_text(line);
  }

  void add_heading() {
    const Place& place = end_.place;
    text_ += place.thread.tid == no_tid
                 ? "Trace of no known thread"
                 : fmt::format("Thread {} ({}) of process {}", raw(place.thread.tid),
                               comm_of(place.thread), number(place.thread.pid));
    if (place.time != Time{}) text_ += ", last seen at " + seconds(place.time);
    if (place.cpu != no_cpu) text_ += fmt::format(" on CPU {}", raw(place.cpu));
    text_ += '\n';

    if (!end_.cycle.empty()) add_cycle();
    if (end_.next_unmapped) {
      const char* const verb = end_.ending == Ending::ret ? "returned to"
                               : end_.ending == Ending::call || end_.ending == Ending::indirect_call
                                   ? "called"
                                   : "jumped to";
      add_warning(fmt::format("Its last instruction {} {}, where no code is mapped.", verb,
                              hex(raw(*end_.next))));
    } else if (const auto& stop = end_.stopped_before) {
      add_warning(fmt::format("A fault or an interrupt stopped it before `{}` at {}.",
                              disassemble(stop->bytes, stop->at.address, stop->mode),
                              hex(raw(stop->at.address))));
    } else if (end_.stack.empty()) {
      add_warning("None of its trace could be decoded.");
    } else if (end_.gap && is_loss(end_.gap->cause) && end_.cycle.empty()) {
      add_warning(fmt::format("Its trace ends in a gap ({}); the stack is from before that.",
                              name(end_.gap->cause)));
    }
    if (end_.doubt != Doubt::none) {
      add_warning(
          fmt::format("This flow is uncertain ({}): {}", name(end_.doubt), meaning(end_.doubt)));
    }
  }

  void add_cycle() {
    std::string names;
    for (const Function* function : end_.cycle) {
      names += (names.empty() ? "" : ", ") + escape(function->name);
    }
    add_warning(fmt::format("It was in {}: {}. The trace cannot count the rounds of such a cycle.",
                            end_.cycle_recurses ? "endless recursion" : "an endless loop", names));
  }

  void add_stack() {
    if (end_.stack.empty()) return;
    add_line("\nCall stack, innermost first:");
    for (auto frame = end_.stack.rbegin(); frame != end_.stack.rend(); ++frame) {
      if (frame->kind == Frame::Kind::unknown) {
        add_line("      ... frames hidden by a gap or a change of stacks");
      } else {
        add_frame(*frame);
      }
    }
    if (end_.skipped_start) {
      add_line(
          "      ... outer frames may lie before the part that was decoded; --full decodes all");
    } else if (!end_.reaches_entry) {
      add_line("      ... outer frames, if any, lie before the start of the trace");
    }
  }

  void add_frame(const Frame& frame) {
    const std::string address = hex(raw(frame.at.address));
    const std::string marks = std::string(frame.uncertain ? " [uncertain]" : "") +
                              (frame.before_gap ? " [from before a gap]" : "");
    const auto add_level = [&](const std::string& words) {
      add_line(fmt::format("  #{:<2} {} in {}{}", level_++, address, words, marks));
    };
    const std::vector<SourceLine> lines = symbols_.source(frame.at);
    for (const SourceLine& line : lines) {
      add_level(function_text(line.function) + " at " + line_text(line) +
                (&line != &lines.back() ? " [inlined]" : ""));
    }
    if (lines.empty()) {
      const Symbol symbol = symbols_.symbol(frame.at);
      const bool has_offset = symbol.function == frame.function || symbol.function->named;
      add_level(palette_.paint(palette_.function,
                               has_offset ? symbol_text(symbol) : escape(frame.function->name)) +
                " (" + file_of(frame.at) + ')');
    }

    const bool is_entry = end_.reaches_entry && &frame == &end_.stack.front();
    if (frame.kind == Frame::Kind::tail_call && !is_entry) {
      add_line("      ... by a tail call from " + where(frame.jumped_from));
    }
    if (frame.origin == Frame::Kind::signal) add_line("      ... as a signal handler");
    if (frame.origin == Frame::Kind::system_call) add_line("      ... by a system call");
    if (frame.origin == Frame::Kind::interrupt) add_line("      ... by an interrupt");
  }

  void add_steps(std::string_view title, const std::vector<Step>& steps,
                 std::string (EndText::*describe)(const Step&) const) {
    if (steps.empty()) return;
    add_line(fmt::format("\n{}, oldest first:", title));
    shallowest_ = PTRDIFF_MAX;
    for (const Step& step : steps)
      shallowest_ = step.gap ? shallowest_ : std::min(shallowest_, step.depth);
    for (const Step& step : steps) {
      if (step.gap) {
        text_ += gap_line(*step.gap, palette_);
        continue;
      }
      add_line("  " + palette_.paint(palette_.faint, seconds(step.time)) + "  " +
               (this->*describe)(step) + (step.doubt != Doubt::none ? " [uncertain]" : ""));
    }
  }

  [[nodiscard]] std::string call_text(const Step& step) const {
    constexpr std::ptrdiff_t most_levels = 40;
    static constexpr std::array<const char*, 5> ways{
        "from", "by a tail call from", "as a signal handler, after", "by a system call from",
        "by an interrupt after"};
    const auto indent =
        static_cast<std::size_t>(2 * std::min(step.depth - shallowest_, most_levels));
    return fmt::format("{}{}  {} {}", std::string(indent, ' '), function_text(step.callee->name),
                       ways.at(raw(step.kind)), where(step.at));
  }

  [[nodiscard]] std::string instruction_text(const Step& step) const {
    return fmt::format("{}  {:<36}  {}", hex(raw(step.at.address)),
                       disassemble(step.bytes, step.at.address, step.mode), where(step.at));
  }

  const ThreadEnd& end_;
  const Symbols& symbols_;
  const Palette& palette_;
  std::string text_;
  int level_ = 0;
  std::ptrdiff_t shallowest_ = 0;
};

}  // namespace

std::string end_text(const ThreadEnd& end, const Symbols& symbols, const Palette& palette) {
  return EndText(end, symbols, palette).text();
}

}  // namespace ptsb::report
