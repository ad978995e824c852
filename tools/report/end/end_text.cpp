#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "report/disassembly.hpp"
#include "report/end/outcome.hpp"

namespace ptsb::report {
namespace {

class EndText {
 public:
  EndText(const Outcome& outcome, const StackWriter& writer)
      : end_(*outcome.end),
        at_call_(outcome.state == Outcome::State::called),
        writer_(writer),
        palette_(writer.palette()) {}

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

  void add_heading() {
    const Place& place = end_.place;
    text_ += place.thread.tid == no_tid
                 ? "Trace of no known thread"
                 : fmt::format("Thread {} ({}) of process {}", raw(place.thread.tid),
                               comm_of(place.thread), number(place.thread.pid));
    if (place.time != Time{})
      text_ += (at_call_ ? ", at " : ", last seen at ") + seconds(place.time);
    if (place.cpu != no_cpu) text_ += fmt::format(" on CPU {}", raw(place.cpu));
    text_ += '\n';

    if (!end_.cycle.empty()) add_cycle();
    if (end_.next_unmapped) {
      add_warning(fmt::format("Its last instruction {}.", unmapped_words(end_.ending, *end_.next)));
    } else if (const auto& stop = end_.stopped_before) {
      add_warning(
          fmt::format("A fault or an interrupt stopped it before {}.", instruction_words(*stop)));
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
      names += (names.empty() ? "" : ", ") + escape(writer_.naming().of(function->name));
    }
    add_warning(fmt::format("It was in {}: {}. The trace cannot count the rounds of such a cycle.",
                            end_.cycle_recurses ? "endless recursion" : "an endless loop", names));
  }

  void add_stack() {
    if (end_.stack.empty()) return;
    add_line("\nCall stack, innermost first:");
    text_ += writer_.text(end_.stack, "  ");
    if (end_.reaches_entry) return;
    if (end_.skipped_start) {
      add_line(
          "      ... outer frames may lie before the part that was decoded; --full decodes all");
    } else {
      add_line(fmt::format("      ... {}", outer_frames_remark));
    }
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
    const std::string callee = std::string(indent, ' ') + writer_.function_text(step.callee->name);
    if (step.kind == Frame::Kind::inlined) return callee + "  [inlined]";
    return fmt::format("{}  {} {}", callee, ways.at(raw(step.kind)), writer_.where(step.at));
  }

  [[nodiscard]] std::string instruction_text(const Step& step) const {
    return fmt::format("{}  {:<36}  {}", hex(raw(step.at.address)),
                       disassemble(step.bytes, step.at.address, step.mode), writer_.where(step.at));
  }

  const ThreadEnd& end_;
  bool at_call_;
  const StackWriter& writer_;
  const Palette& palette_;
  std::string text_;
  std::ptrdiff_t shallowest_ = 0;
};

}  // namespace

std::string end_text(const Outcome& outcome, const StackWriter& writer) {
  return EndText(outcome, writer).text();
}

}  // namespace ptsb::report
