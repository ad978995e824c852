#include "perf/sched_switch.hpp"

namespace ptsb::flow {

std::optional<SchedSwitch> SchedSwitch::find(const pevent::Reader& reader) {
  const auto tracing = pevent::tracefs::parse_tracing_data(reader.features().tracing_data);
  if (!tracing) return {};
  for (const pevent::tracefs::Format& format : tracing->formats) {
    const auto* previous = format.find("prev_pid");
    const auto* next = format.find("next_pid");
    if (format.name != "sched_switch" || previous == nullptr || next == nullptr) continue;
    SchedSwitch found;
    found.id_ = format.id;
    found.previous_ = *previous;
    found.next_ = *next;
    return found;
  }
  return {};
}

bool SchedSwitch::describes(const pevent::Record& record) const {
  return record.event != nullptr && record.event->attr.type == pevent::event_type::tracepoint &&
         record.event->attr.config == id_;
}

pevent::Result<model::Switched> SchedSwitch::read(const pevent::Record& record,
                                                  const pevent::Sample& sample) const {
  const auto previous = pevent::tracefs::decode(previous_, sample.raw, record.layout.order);
  const auto next = pevent::tracefs::decode(next_, sample.raw, record.layout.order);
  if (!previous || !next) {
    return pevent::Error{pevent::ErrorCode::malformed, std::string(record.file), record.offset,
                         "a sched_switch sample is too short to name its tasks"};
  }
  // What the kernel calls a pid here is a tid.
  return model::Switched{true, model::Task{.tid = static_cast<pevent::Tid>(previous->integer())},
                         model::Task{.tid = static_cast<pevent::Tid>(next->integer())}};
}

}  // namespace ptsb::flow
