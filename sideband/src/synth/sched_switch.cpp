#include "synth/sched_switch.hpp"

#include <cstring>

#include "pevent/tracefs.hpp"

namespace ptsb::synth {
namespace {

struct SchedSwitchFields {
  std::uint16_t common_type = sched_switch_id;
  std::uint8_t common_flags = 0, common_preempt_count = 0;
  Tid common_pid{};
  char prev_comm[16]{};
  Tid prev_pid{};
  std::int32_t prev_prio = 120;
  std::int64_t prev_state = 0;
  char next_comm[16]{};
  Tid next_pid{};
  std::int32_t next_prio = 120;
};
static_assert(sizeof(SchedSwitchFields) == 64);

}  // namespace

Code sched_switch_tracing_data() {
  const pevent::tracefs::Format format{
      .system = "sched",
      .name = "sched_switch",
      .id = sched_switch_id,
      .common_fields = {{"unsigned short common_type", "common_type", 0, 2},
                        {"unsigned char common_flags", "common_flags", 2, 1},
                        {"unsigned char common_preempt_count", "common_preempt_count", 3, 1},
                        {"int common_pid", "common_pid", 4, 4, true}},
      .fields = {{"char prev_comm[16]", "prev_comm", 8, 16},
                 {"pid_t prev_pid", "prev_pid", 24, 4, true},
                 {"int prev_prio", "prev_prio", 28, 4, true},
                 {"long prev_state", "prev_state", 32, 8, true},
                 {"char next_comm[16]", "next_comm", 40, 16},
                 {"pid_t next_pid", "next_pid", 56, 4, true},
                 {"int next_prio", "next_prio", 60, 4, true}},
      .print_fmt = R"("prev_pid=%d ==> next_pid=%d", REC->prev_pid, REC->next_pid)"};
  return pevent::tracefs::to_bytes({.formats = {format}});
}

Code sched_switch_data(SwitchedTask previous, SwitchedTask next, bool preempted) {
  SchedSwitchFields fields{.common_pid = previous.tid,
                           .prev_pid = previous.tid,
                           .prev_state = preempted ? 0 : 1,
                           .next_pid = next.tid};
  previous.comm.copy(fields.prev_comm, sizeof fields.prev_comm - 1);
  next.comm.copy(fields.next_comm, sizeof fields.next_comm - 1);
  Code bytes(sizeof fields);
  std::memcpy(bytes.data(), &fields, sizeof fields);
  return bytes;
}

}  // namespace ptsb::synth
