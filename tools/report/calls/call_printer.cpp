#include "report/calls/call_printer.hpp"

#include <fmt/core.h>

#include "report/json_parts.hpp"

namespace ptsb::report {
namespace {

constexpr std::size_t deepest_indent = 256;

std::string_view remark_on(Frame::Kind kind) {
  static constexpr std::array<std::string_view, 13> remarks{"",
                                                            " [tail call]",
                                                            " [signal]",
                                                            " [system call]",
                                                            " [interrupt]",
                                                            " [already running]",
                                                            " [already running]",
                                                            unknown_frame_remark,
                                                            " [starts]",
                                                            " [resumed]",
                                                            " [inherited]",
                                                            "",
                                                            " [inlined]"};
  return remarks.at(raw(kind));
}

std::string_view remark_on(CallObserver::Exit exit) {
  static constexpr std::array<std::string_view, 5> remarks{"", "", " [unwound]", " [end not seen]",
                                                           " [parked]"};
  return remarks.at(raw(exit));
}

Time time_shown(const CallLine& line) {
  const bool at_end = line.form == CallLine::Form::closing;
  return Time{raw(line.start.time) + (at_end ? raw(line.length.time) : 0)};
}

}  // namespace

CallPrinter::CallPrinter(CallTraceOptions options, Write write)
    : options_(std::move(options)), write_(std::move(write)) {
  if (options_.json) return;
  lines_.append(fmt::format("{:>16} {:>7} {:>13} {:>12}  FUNCTION\n", "TIME", "TID", "DURATION",
                            "INSTRUCTIONS"));
}

Padded CallPrinter::thread_text(const Thread& thread) const {
  if (!options_.json) return Padded(fmt::format(" {:>7} ", number(thread.tid)));
  return Padded(fmt::format(R"(,"pid":{},"tid":{},"comm":{})", number(thread.pid),
                            number(thread.tid), json_string(thread.comm)));
}

CallPrinter::Name CallPrinter::describe(const Function& function) {
  const Palette& palette = options_.palette;
  const std::string name = options_.naming.of(function.name);
  return {Padded(options_.json ? json_string(name) : palette.paint(palette.function, escape(name))),
          filter_.matches(function)};
}

void CallPrinter::print(const CallLine& line, std::string_view stack) {
  Nesting& nesting = *line.thread->nesting;
  const bool closing = line.form == CallLine::Form::closing;
  const std::size_t depth = nesting.depth - line.left;
  nesting.depth = closing ? depth : depth + 1;

  const Name& name = names_.get(line.function, {}, [&] { return describe(*line.function); });
  std::size_t level = depth;
  if (!options_.functions.empty()) {
    const bool goes_on = depth == nesting.matched && line.kind == Frame::Kind::tail_call;
    if (!closing && depth <= nesting.matched)
      nesting.matched = name.chosen || goes_on ? depth : SIZE_MAX;
    if (depth < nesting.matched) return;
    level -= nesting.matched;
  }
  if (level >= options_.depth && !line.has_stack) return;

  constexpr std::size_t fixed_parts = 2 * deepest_indent + 512;
  char* const out = lines_.reserve(fixed_parts + line.thread->text.size() + name.text.size());
  lines_.advance(options_.json ? put_json_line(out, line, level, name)
                               : put_text_line(out, line, level, name));
  if (options_.json) {
    if (!stack.empty()) lines_.append(R"(,"stack":)" + std::string(stack));
    lines_.append("}\n");
  } else if (!stack.empty()) {
    lines_.append(stack);
  }
  if (lines_.is_full()) flush();
}

void CallPrinter::print(std::string_view note) {
  lines_.append(note);
  if (lines_.is_full()) flush();
}

char* CallPrinter::put_text_line(char* out, const CallLine& line, std::size_t level,
                                 const Name& name) {
  if (const Time time = time_shown(line); time != time_) {
    time_ = time;
    time_text_.assign({out, put_seconds(out, raw(time), 6)});
  }
  out = put(put(out, time_text_), line.thread->text);
  if (line.form == CallLine::Form::opening) {
    out = put_text(out, "          ...          ...");
  } else {
    out = put_text(put_microseconds(out, raw(line.length.time), 7), "us ");
    out = put_decimal(out, line.length.instructions, 12);
  }

  static const Padded blanks(std::string(2 * deepest_indent + 2, ' '));
  out = put(out, blanks.data(), 2 * std::min(level, deepest_indent) + 2);
  if (level > deepest_indent) out = put_text(put_decimal(put_text(out, "["), level), "] ");
  out = put(out, name.text);
  if (line.form == CallLine::Form::closing) {
    out = put_text(out, " [ends]");
  } else if (line.kind != Frame::Kind::call) {
    out = put_text(out, remark_on(line.kind));
  }
  if (line.exit != CallObserver::Exit::returned) out = put_text(out, remark_on(line.exit));
  if (line.length.off_cpu != 0)
    out = put_text(put_microseconds(put_text(out, " [off CPU "), line.length.off_cpu), "us]");
  if (line.uncertain) out = put_text(out, " [uncertain]");
  return put_text(out, "\n");
}

char* CallPrinter::put_json_line(char* out, const CallLine& line, std::size_t level,
                                 const Name& function) {
  out = put_text(out,
                 line.form == CallLine::Form::closing ? R"({"type":"end")" : R"({"type":"call")");
  out = put_decimal(put_text(out, R"(,"time":)"), raw(time_shown(line)));
  out = put_text(out, R"(,"cpu":)");
  out = line.cpu == no_cpu ? put_text(out, "-1") : put_decimal(out, raw(line.cpu));
  out = put_decimal(put_text(put(out, line.thread->text), R"(,"depth":)"), level);
  out = put(put_text(out, R"(,"function":)"), function.text);
  out = put_text(put_text(put_text(out, R"(,"kind":")"), name(line.kind)), "\"");
  if (line.form != CallLine::Form::opening) {
    out = put_decimal(put_text(out, R"(,"duration":)"), raw(line.length.time));
    if (line.length.off_cpu != 0)
      out = put_decimal(put_text(out, R"(,"off_cpu":)"), line.length.off_cpu);
    out = put_decimal(put_text(out, R"(,"instructions":)"), line.length.instructions);
    out = put_text(put_text(put_text(out, R"(,"exit":")"), name(line.exit)), "\"");
  }
  return line.uncertain ? put_text(out, R"(,"uncertain":true)") : out;
}

}  // namespace ptsb::report
