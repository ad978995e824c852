#include "plugin/perf_channel.hpp"

#include "model/interpret.hpp"
#include "ptsb-session.h"
#include "support/location.hpp"

namespace ptsb::plugin {

std::optional<pt_sb_pevent_config> read_config(const pt_sb_pevent_config* config) {
  const pt_sb_pevent_config ours = read_gated(config);
  if (ours.size < offsetof(pt_sb_pevent_config, sample_config)) return {};
  return ours;
}

bool can_use_sysroot(const pt_sb_pevent_config& config) {
  const std::string sysroot = or_empty(config.sysroot);
  return sysroot.empty() || pevent::support::check_openat2(sysroot);
}

PerfChannel::PerfChannel(Session& session, const pt_sb_pevent_config& config)
    : Channel(config.primary != 0),
      session_(session),
      records_(config),
      mapper_(session, config),
      kernel_start_(config.kernel_start) {}

int PerfChannel::fetch(std::uint64_t& tsc) {
  if (!events_missed_) events_missed_ = session_.now.number;
  const int status = records_.next();
  if (status == 0) {
    tsc = records_.event().sample.tsc;
  } else if (status != -pte_eos) {
    report(status, records_.offset());
  } else if (records_.cut_short()) {
    // A bare pte_eos would hide the cut, so report it. The records before it stay applied.
    records_.close();
    if (report(-pte_bad_packet, records_.offset()) < 0) return -pte_bad_packet;
  }
  return status;
}

int PerfChannel::print(FILE* stream, std::uint32_t flags) {
  const int status = ptsb_print_record(stream, flags, &records_.event(), mapper_.channel().c_str(),
                                       records_.offset());
  if (status == -pte_nomem) throw std::bad_alloc();
  return status;
}

int PerfChannel::apply(pt_image** image, const pt_event&) {
  // pev_read does not find the trailer of newer record types. They only describe the kernel's code,
  // which the caller supplies.
  const pevent::Record record = records_.record();
  if (record.type > pevent::RecordType::switch_cpu_wide) return 0;
  const auto id = pevent::sample_id(record);
  if (!id) return report(-pte_bad_packet, record.offset);
  model::Change change;
  if (!model::interpret(record, *id, change)) return report(-pte_bad_packet, record.offset);
  return report(take(change, image), record.offset);
}

// Linux switches tasks in the kernel, so a switch waits while the trace stays in user mode.
int PerfChannel::apply_deferred(pt_image** image, const pt_event&) {
  const auto is_user = [&](const Privilege& privilege) {
    return privilege.is_user(kernel_start_, events_missed_.value_or(0));
  };
  if (!has_deferred_work() || image == nullptr) return 0;
  if (is_user(session_.now.before) && is_user(session_.now.after)) return 0;
  const std::uint64_t offset = pending_.record_offset;
  return report(carry_out_switch(image), offset);
}

int PerfChannel::take(const model::Change& change, pt_image** image) {
  Contexts& contexts = session_.contexts;
  const bool primary = image != nullptr;
  if (const auto* mapped = std::get_if<model::Mapped>(&change)) {
    return mapper_.map(mapped->task.pid, *mapped->origin);
  }
  if (const auto* switched = std::get_if<model::Switched>(&change)) {
    return take_switch(*switched, primary);
  }
  if (const auto* started = std::get_if<model::TraceStarted>(&change)) {
    contexts.saw(started->task);
    if (!primary) return 0;
    defer_switch(started->task);
    return carry_out_switch(image);
  }
  if (const auto* written = std::get_if<model::TraceWritten>(&change)) {
    return primary && written->truncated ? ptse_trace_lost : 0;
  }
  if (const auto* named = std::get_if<model::Named>(&change)) {
    contexts.apply(*named);
    if (primary && named->exec) defer_switch(named->task);
  }
  if (const auto* forked = std::get_if<model::Forked>(&change)) contexts.apply(*forked);
  if (const auto* exited = std::get_if<model::Exited>(&change)) contexts.apply(*exited);
  return std::holds_alternative<model::RecordsLost>(change) ? ptse_lost : 0;
}

int PerfChannel::take_switch(const model::Switched& switched, bool primary) {
  if (!switched.next) {
    const bool should_name_next = !switched.out && records_.event().type == PERF_RECORD_SWITCH;
    return primary && should_name_next ? -pte_bad_config : 0;
  }
  session_.contexts.saw(*switched.next);
  if (primary) defer_switch(*switched.next);
  return 0;
}

void PerfChannel::defer_switch(Task task) {
  pending_ = {session_.contexts.get(task.pid), task, records_.offset()};
}

// Between threads of one process, only the task changes.
int PerfChannel::carry_out_switch(pt_image** image) {
  if (pending_.context != current_.lock() || pending_.context != session_.running.context) {
    if (const int status = session_.switch_to(image, *pending_.context); status < 0) return status;
    current_ = pending_.context;
  }
  session_.running = {std::move(pending_.context), pending_.task};
  return 0;
}

int PerfChannel::report(int problem, std::uint64_t offset) {
  if (problem == 0) return 0;
  return std::min(session_.shared->report(problem, mapper_.channel().c_str(), offset), 0);
}

}  // namespace ptsb::plugin
