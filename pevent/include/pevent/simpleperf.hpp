// The records of Android's simpleperf. Its own types have no misc: those bits extend the size.
#pragma once

#include "pevent/record.hpp"
#include "pevent/sample.hpp"

namespace pevent {

// AUXTRACE_INFO of Arm CoreSight with ETM4 or ETE trace units, as simpleperf and perf write it.
struct EtmInfo {
  static constexpr RecordType type = RecordType::auxtrace_info;
  static constexpr std::uint64_t etm4_magic = 0x4040404040404040, ete_magic = 0x5050505050505050;
  struct Unit {
    std::uint64_t magic = etm4_magic, cpu = 0;
    std::uint64_t nrtrcparams = 0;  // not in version 0
    std::uint64_t trcconfigr = 0, trctraceidr = 0;
    std::uint64_t trcidr0 = 0, trcidr1 = 0, trcidr2 = 0, trcidr8 = 0, trcauthstatus = 0;
    std::uint64_t trcdevarch = 0;       // ETE only
    std::vector<std::uint64_t> more{};  // the rest of nrtrcparams
  };
  std::uint64_t version = 1;
  std::uint32_t pmu_type = 0;
  std::uint64_t snapshot = 0;
  std::vector<Unit> units{};
  std::uint16_t misc = 0;
};

namespace simpleperf {

struct KernelSymbol {
  static constexpr RecordType type = RecordType::simpleperf_kernel_symbol;
  std::string_view kallsyms{};
};

struct Dso {
  static constexpr RecordType type = RecordType::simpleperf_dso;
  std::uint64_t dso_type = 0, dso_id = 0;
  Address min_vaddr{};
  std::string_view name{};
};

struct Symbol {
  static constexpr RecordType type = RecordType::simpleperf_symbol;
  Address addr{};
  std::uint64_t len = 0, dso_id = 0;
  std::string_view name{};
};

// Pieces of one record of more than 65,535 bytes. A Reader joins them, and a Writer makes them.
struct Split {
  static constexpr RecordType type = RecordType::simpleperf_split;
  Bytes data{};
};
struct SplitEnd {
  static constexpr RecordType type = RecordType::simpleperf_split_end;
};

struct EventId {
  static constexpr RecordType type = RecordType::simpleperf_event_id;
  struct Entry {
    std::uint64_t attr_index = 0, event_id = 0;
  };
  std::vector<Entry> entries{};
};

struct Frames {
  std::vector<Address> ips{}, sps{};  // of equal length
};

struct CallChain {
  static constexpr RecordType type = RecordType::simpleperf_callchain;
  Pid pid{};
  Tid tid{};
  std::uint64_t chain_type = 0;
  Time time{};
  Frames frames{};
};

struct UnwindingResult {
  static constexpr RecordType type = RecordType::simpleperf_unwinding_result;
  Time time{};
  std::uint64_t used_time = 0, error_code = 0;
  Address error_addr{}, stack_start{}, stack_end{};
  bool extended = true;  // false for the old record, which ends here
  std::uint64_t regs_mask = 0;
  Registers regs{};
  Bytes stack{};
  std::uint64_t stack_used = 0;
  std::optional<Frames> frames{};
};

struct TracingData {
  static constexpr RecordType type = RecordType::simpleperf_tracing_data;
  Bytes data{};
};

struct Debug {
  static constexpr RecordType type = RecordType::simpleperf_debug;
  Time time{};
  std::string_view text{};
};

}  // namespace simpleperf
}  // namespace pevent
