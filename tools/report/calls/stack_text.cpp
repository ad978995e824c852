#include "report/calls/stack_text.hpp"

#include <fmt/core.h>

#include "support/location.hpp"

namespace ptsb::report {
namespace {

std::string_view way_of(Frame::Kind origin) {
  switch (origin) {
    case Frame::Kind::signal:
      return "as a signal handler";
    case Frame::Kind::system_call:
      return "by a system call";
    case Frame::Kind::interrupt:
      return "by an interrupt";
    default:
      return {};
  }
}

}  // namespace

const std::vector<SourceLine>& StackWriter::lines_at(const CodePoint& point) const {
  static const std::vector<SourceLine> none;
  if (point.file == nullptr) return none;
  return lines_.get(point.file, Address{point.offset}, [&] { return symbols_.source(point); });
}

std::string StackWriter::function_text(std::string_view name) const {
  return palette_.paint(palette_.function, escape(naming_.of(name)));
}

std::string StackWriter::symbol_at(const CodePoint& point) const {
  const Symbol symbol = symbols_.symbol(point);
  const Function shown{naming_.of(symbol.function->name), symbol.function->named};
  return palette_.paint(palette_.function, symbol_text({&shown, symbol.offset}));
}

std::string StackWriter::where(SourceLine line) const {
  line.file = std::string(pevent::support::base_name(line.file));
  return function_text(line.function) + " at " + line_text(line);
}

std::string StackWriter::where(const CodePoint& point) const {
  const std::vector<SourceLine>& lines = lines_at(point);
  return lines.empty() ? symbol_at(point) : where(lines.front());
}

std::vector<std::string> StackWriter::levels_of(const Frame& frame) const {
  std::vector<std::string> levels;
  const std::vector<SourceLine>& lines = lines_at(frame.at);
  levels.reserve(lines.size());
  for (const SourceLine& line : lines) {
    levels.push_back(function_text(line.function) + " at " + line_text(line) +
                     (&line != &lines.back() ? " [inlined]" : ""));
  }
  if (!levels.empty()) return levels;
  const Function* const found = symbols_.symbol(frame.at).function;
  const bool has_offset = found == frame.function || found->named;
  return {(has_offset ? symbol_at(frame.at) : function_text(frame.function->name)) + " (" +
          file_of(frame.at) + ')'};
}

std::string StackWriter::text(std::span<const Frame> stack, std::string_view indent) const {
  std::string text;
  const auto add_remark = [&](std::string_view words) {
    text += fmt::format("{}    ... {}\n", indent, words);
  };
  std::size_t number = 0;
  for (auto frame = stack.rbegin(); frame != stack.rend(); ++frame) {
    if (frame->kind == Frame::Kind::unknown) {
      add_remark("frames hidden by a gap or a change of stacks");
      continue;
    }
    for (const std::string& level : levels_of(*frame)) {
      text += fmt::format("{}#{:<2} {} in {}{}{}\n", indent, number++, hex(raw(frame->at.address)),
                          level, frame->uncertain ? " [uncertain]" : "",
                          frame->before_gap ? " [from before a gap]" : "");
    }
    if (frame->jumped_from.file != nullptr && frame->origin != Frame::Kind::started)
      add_remark("by a tail call from " + where(frame->jumped_from));
    if (const std::string_view way = way_of(frame->origin); !way.empty()) add_remark(way);
  }
  return text;
}

Json& StackWriter::add_point(Json& json, const CodePoint& point) const {
  const Symbol symbol = symbols_.symbol(point);
  json.member("ip", point.address).member("symbol", naming_.of(symbol.function->name));
  json.key("offset").hex(symbol.offset);
  if (point.file != nullptr) json.member("file", point.file->name);
  std::vector<SourceLine> lines = lines_at(point);
  for (SourceLine& line : lines) line.function = naming_.of(line.function);
  return add_source(json, lines);
}

Json& StackWriter::add_stack(Json& json, std::span<const Frame> stack) const {
  json.begin_array();
  for (auto frame = stack.rbegin(); frame != stack.rend(); ++frame) {
    json.begin_object().member("function", naming_.of(frame->function->name));
    json.member("kind", name(frame->origin));
    if (frame->kind != Frame::Kind::unknown) add_point(json, frame->at);
    if (frame->jumped_from.file != nullptr)
      add_point(json.key("tail_call_from").begin_object(), frame->jumped_from).end_object();
    if (frame->uncertain) json.member("uncertain", true);
    if (frame->before_gap) json.member("before_gap", true);
    json.end_object();
  }
  return json.end_array();
}

}  // namespace ptsb::report
