#include "report/disassembly.hpp"
#include "report/end/outcome.hpp"

namespace ptsb::report {
namespace {

void add_step(Json& json, const Step& step, const StackWriter& writer) {
  json.begin_object();
  if (step.gap) {
    add_gap(json, *step.gap).end_object();
    return;
  }
  json.member("type", step.callee != nullptr ? "call" : "instruction");
  writer.add_point(json.member("time", step.time).member("cpu", step.cpu), step.at);
  if (step.callee != nullptr) {
    json.member("function", writer.naming().of(step.callee->name)).member("kind", name(step.kind));
    json.member("depth", step.depth);
  } else {
    json.key("bytes").hex(step.bytes);
    json.member("disasm", disassemble(step.bytes, step.at.address, step.mode));
  }
  if (step.doubt != Doubt::none) json.member("uncertain", name(step.doubt));
  json.end_object();
}

void add_steps(Json& json, const std::vector<Step>& steps, const StackWriter& writer) {
  json.begin_array();
  for (const Step& step : steps) add_step(json, step, writer);
  json.end_array();
}

void add_fault(Json& json, const HandledFault& fault, std::size_t frames,
               const StackWriter& writer) {
  json.begin_object()
      .member("time", fault.time)
      .member("handler", writer.naming().of(fault.handler->name));
  json.member("frame", frames - std::min(frames, fault.frames))
      .member("ending", name(fault.ending));
  json.member("next", fault.next).member("next_unmapped", fault.next_unmapped);
  if (fault.stopped_before) add_step(json.key("stopped_before"), *fault.stopped_before, writer);
  json.end_object();
}

}  // namespace

std::string end_json(const Outcome& outcome, bool leads, const StackWriter& writer) {
  const ThreadEnd& end = *outcome.end;
  std::string text;
  Json json(text);
  add_place(json.begin_object(), end.place).member("ending", name(end.ending));
  json.member("state", name(outcome.state)).member("summary", outcome.words).member("leads", leads);
  if (outcome.signal != 0) json.member("signal", signal_name(outcome.signal));
  if (end.fault_address) json.member("fault_address", *end.fault_address);
  if (end.fault) add_fault(json.key("handled_fault"), *end.fault, end.stack.size(), writer);
  if (end.next) json.member("next", *end.next).member("next_unmapped", end.next_unmapped);
  if (end.doubt != Doubt::none) json.member("uncertain", name(end.doubt));
  if (end.stopped_before) add_step(json.key("stopped_before"), *end.stopped_before, writer);
  if (end.gap) add_gap(json.key("gap").begin_object(), *end.gap).end_object();
  if (!end.cycle.empty()) {
    json.key("cycle")
        .begin_object()
        .member("recurses", end.cycle_recurses)
        .key("functions")
        .begin_array();
    for (const Function* function : end.cycle) json.value(writer.naming().of(function->name));
    json.end_array().end_object();
  }
  json.member("skipped_start", end.skipped_start).member("reaches_entry", end.reaches_entry);

  writer.add_stack(json.key("stack"), end.stack);
  add_steps(json.key("calls"), end.calls, writer);
  add_steps(json.key("instructions"), end.instructions, writer);
  json.end_object().end_line();
  return text;
}

}  // namespace ptsb::report
