// perf's records that carry and describe hardware trace.
#pragma once

#include "pevent/record.hpp"
#include "pevent/time.hpp"

namespace pevent {

enum class TraceKind : std::uint32_t {
  unknown,
  intel_pt,
  intel_bts,
  coresight,
  arm_spe,
  s390_cpumsf,
  hisi_ptt,
  vpa_dtl,
};

// "Intel PT", "Arm CoreSight".
PEVENT_EXPORT std::string_view name(TraceKind kind);

// AUXTRACE_INFO of any kind.
struct AuxtraceInfo {
  static constexpr RecordType type = RecordType::auxtrace_info;
  TraceKind kind{};
  std::vector<std::uint64_t> words{};
  std::uint16_t misc = 0;
};

// Where a recording's context switches come from.
enum class SwitchSource : std::uint64_t { none, tracepoint, per_task, cpu_wide };

// AUXTRACE_INFO of Intel PT; parsing any other kind fails. What an old perf did not write is zero.
struct IntelPtInfo {
  static constexpr RecordType type = RecordType::auxtrace_info;
  std::uint64_t pmu_type = 0;  // the Attribute::type of the PT event
  std::uint64_t time_shift = 0, time_mult = 0, time_zero = 0, cap_user_time_zero = 0;
  // Masks for that event's config, not settings.
  std::uint64_t tsc_mask = 0, noretcomp_mask = 0;
  SwitchSource switches{};
  std::uint64_t snapshot_mode = 0, per_cpu_mmaps = 0;
  std::uint64_t mtc_mask = 0, mtc_period_mask = 0;
  std::uint64_t tsc_ctc_numerator = 0, tsc_ctc_denominator = 0;
  std::uint64_t cyc_mask = 0;
  std::uint64_t max_nonturbo_ratio = 0;
  std::string_view filter{};
  std::uint64_t cap_event_trace = 0;
  std::uint16_t misc = 0;

  [[nodiscard]] TimeConv time_conv() const {
    return {.time_shift = time_shift,
            .time_mult = time_mult,
            .time_zero = time_zero,
            .cap_user_time_zero = cap_user_time_zero != 0};
  }
};

// A chunk of one trace buffer.
struct Auxtrace {
  static constexpr RecordType type = RecordType::auxtrace;
  // As the record claims, with the padding to 8. Writing ignores it and pads the payload.
  std::uint64_t size = 0;
  std::uint64_t offset = 0;  // in all of the buffer's trace, not counting padding
  std::uint64_t reference = 0;
  std::uint32_t idx = 0;
  Tid tid = no_tid;
  Cpu cpu = no_cpu;
  Bytes payload{};
  std::uint16_t misc = 0;

  [[nodiscard]] bool cut() const { return payload.size() < size; }
};

// Which buffer each event id writes to.
struct IdIndex {
  static constexpr RecordType type = RecordType::id_index;
  struct Entry {
    std::uint64_t id = 0, idx = 0, cpu = 0, tid = 0;  // cpu and tid may be -1
  };
  struct Guest {
    std::uint64_t machine_pid = 0, vcpu = 0;
  };
  std::vector<Entry> entries{};
  std::vector<Guest> guests{};  // none, or one for each entry
  std::uint16_t misc = 0;
};

template <RecordType Type>
struct MarkerRecord {
  static constexpr RecordType type = Type;
  std::uint16_t misc = 0;
};
using FinishedRound = MarkerRecord<RecordType::finished_round>;
using FinishedInit = MarkerRecord<RecordType::finished_init>;

}  // namespace pevent
