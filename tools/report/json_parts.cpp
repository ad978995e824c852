#include "report/json_parts.hpp"

namespace ptsb::report {

Json& add_thread(Json& json, const Thread& thread) {
  return json.member("pid", thread.pid).member("tid", thread.tid).member("comm", thread.comm);
}

Json& add_place(Json& json, const Place& place) {
  return add_thread(json.member("time", place.time).member("cpu", place.cpu), place.thread);
}

Json& add_cause(Json& json, const Gap& gap) {
  json.member("cause", name(gap.cause));
  if (!gap.file.empty()) json.member("file", gap.file);
  if (!gap.detail.empty()) json.member("detail", gap.detail);
  return json;
}

Json& add_gap(Json& json, const Gap& gap) {
  add_cause(add_place(json.member("type", "gap"), gap.place), gap);
  return gap.address ? json.member("address", *gap.address) : json;
}

Json& add_event(Json& json, const Event& event) {
  if (event.kind == Event::Kind::explanation) {
    return add_place(json.member("type", "explanation"), event.place).member("text", event.text);
  }
  const bool sideband = event.kind == Event::Kind::sideband;
  add_place(json.member("type", sideband ? "sideband" : "event"), event.place);
  if (sideband) return json.member("record", event.text).member("record_offset", event.value);
  json.member("kind", name(event.kind));
  if (event.from) json.member("from", *event.from);
  if (event.to) json.member("to", *event.to);
  return json.key("value").hex(event.value);
}

Json& add_source(Json& json, const std::vector<SourceLine>& lines) {
  json.key("source").begin_array();
  for (const SourceLine& line : lines) {
    json.begin_object().member("function", line.function).member("file", line.file);
    json.member("line", line.line).end_object();
  }
  return json.end_array();
}

std::string gap_json(const Gap& gap) {
  std::string out;
  Json json(out);
  add_gap(json.begin_object(), gap).end_object().end_line();
  return out;
}

std::string doubt_json(const Place& place, Doubt doubt) {
  std::string out;
  Json json(out);
  add_place(json.begin_object().member("type", "uncertain"), place).member("cause", name(doubt));
  json.end_object().end_line();
  return out;
}

std::string json_string(std::string_view text) {
  std::string out;
  Json(out).value(text);
  return out;
}

}  // namespace ptsb::report
