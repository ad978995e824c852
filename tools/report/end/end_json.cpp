#include "report/disassembly.hpp"
#include "report/end/end_report.hpp"
#include "report/json_parts.hpp"

namespace ptsb::report {
namespace {

Json& add_point(Json& json, const CodePoint& point, const Symbols& symbols) {
  const Symbol symbol = symbols.symbol(point);
  json.member("ip", point.address).member("symbol", symbol.function->name);
  json.key("offset").hex(symbol.offset);
  if (point.file != nullptr) json.member("file", point.file->name);
  return add_source(json, symbols.source(point));
}

void add_frame(Json& json, const Frame& frame, const Symbols& symbols) {
  json.begin_object().member("function", frame.function->name).member("kind", name(frame.origin));
  if (frame.kind != Frame::Kind::unknown) add_point(json, frame.at, symbols);
  if (frame.kind == Frame::Kind::tail_call) {
    add_point(json.key("tail_call_from").begin_object(), frame.jumped_from, symbols).end_object();
  }
  if (frame.uncertain) json.member("uncertain", true);
  if (frame.before_gap) json.member("before_gap", true);
  json.end_object();
}

void add_step(Json& json, const Step& step, const Symbols& symbols) {
  json.begin_object();
  if (step.gap) {
    add_gap(json, *step.gap).end_object();
    return;
  }
  json.member("type", step.callee != nullptr ? "call" : "instruction");
  add_point(json.member("time", step.time).member("cpu", step.cpu), step.at, symbols);
  if (step.callee != nullptr) {
    json.member("function", step.callee->name).member("kind", name(step.kind));
    json.member("depth", step.depth);
  } else {
    json.key("bytes").hex(step.bytes);
    json.member("disasm", disassemble(step.bytes, step.at.address, step.mode));
  }
  if (step.doubt != Doubt::none) json.member("uncertain", name(step.doubt));
  json.end_object();
}

void add_steps(Json& json, const std::vector<Step>& steps, const Symbols& symbols) {
  json.begin_array();
  for (const Step& step : steps) add_step(json, step, symbols);
  json.end_array();
}

}  // namespace

std::string end_json(const ThreadEnd& end, const Symbols& symbols) {
  std::string text;
  Json json(text);
  add_place(json.begin_object(), end.place).member("ending", name(end.ending));
  if (end.next) json.member("next", *end.next).member("next_unmapped", end.next_unmapped);
  if (end.doubt != Doubt::none) json.member("uncertain", name(end.doubt));
  if (end.stopped_before) add_step(json.key("stopped_before"), *end.stopped_before, symbols);
  if (end.gap) add_gap(json.key("gap").begin_object(), *end.gap).end_object();
  if (!end.cycle.empty()) {
    json.key("cycle")
        .begin_object()
        .member("recurses", end.cycle_recurses)
        .key("functions")
        .begin_array();
    for (const Function* function : end.cycle) json.value(function->name);
    json.end_array().end_object();
  }
  json.member("skipped_start", end.skipped_start).member("reaches_entry", end.reaches_entry);

  json.key("stack").begin_array();
  for (auto frame = end.stack.rbegin(); frame != end.stack.rend(); ++frame) {
    add_frame(json, *frame, symbols);
  }
  add_steps(json.end_array().key("calls"), end.calls, symbols);
  add_steps(json.key("instructions"), end.instructions, symbols);
  json.end_object().end_line();
  return text;
}

}  // namespace ptsb::report
