// The records that reconstruction has no use for, the kernel's first and then perf's.
#pragma once

#include "pevent/event.hpp"
#include "pevent/features.hpp"
#include "pevent/record.hpp"

namespace pevent {

struct Namespaces {
  static constexpr RecordType type = RecordType::namespaces;
  struct Link {
    std::uint64_t dev = 0, ino = 0;
  };
  Pid pid{};
  Tid tid{};
  std::vector<Link> links{};  // net, uts, ipc, pid, user, mnt, cgroup
  std::uint16_t misc = 0;
};

struct BpfEvent {
  static constexpr RecordType type = RecordType::bpf_event;
  std::uint16_t event_type = 0, flags = 0;
  std::uint32_t id = 0;
  Bytes tag{};  // 8 bytes
  std::uint16_t misc = 0;
};

struct Cgroup {
  static constexpr RecordType type = RecordType::cgroup;
  std::uint64_t id = 0;
  std::string_view path{};
  std::uint16_t misc = 0;
};

struct AuxOutputHwId {
  static constexpr RecordType type = RecordType::aux_output_hw_id;
  std::uint64_t hw_id = 0;
  std::uint16_t misc = 0;
};

struct CallchainDeferred {
  static constexpr RecordType type = RecordType::callchain_deferred;
  std::uint64_t cookie = 0;
  std::vector<Address> ips{};
  std::uint16_t misc = 0;
};

struct HeaderAttr {
  static constexpr RecordType type = RecordType::header_attr;
  Attribute attr{};
  std::vector<std::uint64_t> ids{};
  std::uint16_t misc = 0;
};

struct HeaderEventType {
  static constexpr RecordType type = RecordType::header_event_type;
  std::uint64_t event_id = 0;
  std::string_view name{};
  std::uint16_t misc = 0;
};

struct HeaderTracingData {
  static constexpr RecordType type = RecordType::header_tracing_data;
  enum class Shape {
    padded,    // 16 bytes, then the data
    unpadded,  // 12 bytes, then the data
    enclosed,  // the data inside the record, as an old simpleperf wrote it
  };
  Bytes data{};
  Shape shape = Shape::padded;
  std::uint16_t misc = 0;
};

struct HeaderFeature {
  static constexpr RecordType type = RecordType::header_feature;
  std::uint64_t feat_id = 0;
  Bytes data{};
  std::uint16_t misc = 0;
};

struct AuxtraceError {
  static constexpr RecordType type = RecordType::auxtrace_error;
  std::uint32_t error_type = 0, code = 0;
  Cpu cpu{};
  Pid pid{};
  Tid tid{};
  std::uint32_t fmt = 0;  // from 1 there is a time; from 2, a guest
  Address ip{};
  Time time{};
  std::string_view msg{};
  Pid machine_pid{};
  Cpu vcpu{};
  std::uint16_t misc = 0;
};

struct ThreadMap {
  static constexpr RecordType type = RecordType::thread_map;
  struct Entry {
    std::int64_t pid = 0;
    std::string_view comm{};
  };
  std::vector<Entry> entries{};
  std::uint16_t misc = 0;
};

// A set of CPUs, in one of perf's three encodings.
struct CpuSet {
  enum class Encoding : std::uint16_t { list, mask, range };
  Encoding encoding = Encoding::list;
  std::vector<std::uint16_t> cpus{};  // list; 0xffff is "any"
  std::uint16_t long_size = 8;        // mask: the bytes in each word, 4 or 8
  std::vector<std::uint64_t> mask{};
  bool any_cpu = false;  // range, with both ends included
  std::uint16_t start_cpu = 0, end_cpu = 0;
};

struct CpuMap {
  static constexpr RecordType type = RecordType::cpu_map;
  CpuSet cpus{};
  std::uint16_t misc = 0;
};

struct StatConfig {
  static constexpr RecordType type = RecordType::stat_config;
  struct Term {
    std::uint64_t tag = 0, val = 0;
  };
  std::vector<Term> terms{};
  std::uint16_t misc = 0;
};

struct Stat {
  static constexpr RecordType type = RecordType::stat;
  std::uint64_t id = 0;
  std::uint32_t cpu = 0, thread = 0;
  std::uint64_t val = 0, ena = 0, run = 0;
  std::uint16_t misc = 0;
};

struct StatRound {
  static constexpr RecordType type = RecordType::stat_round;
  std::uint64_t round_type = 0, time = 0;
  std::uint16_t misc = 0;
};

struct EventUpdate {
  static constexpr RecordType type = RecordType::event_update;
  enum class Kind : std::uint64_t { unit, scale, name, cpus };
  Kind kind{};
  std::uint64_t id = 0;
  std::string_view text{};  // the unit or the name
  double scale = 0;
  CpuSet cpus{};
  std::uint16_t misc = 0;
};

// Pieces of one zstd stream. A Reader gives what is in them instead.
struct Compressed {
  static constexpr RecordType type = RecordType::compressed;
  Bytes data{};
  std::uint16_t misc = 0;
};
struct Compressed2 {
  static constexpr RecordType type = RecordType::compressed2;
  Bytes data{};
  std::uint16_t misc = 0;
};

struct BpfMetadata {
  static constexpr RecordType type = RecordType::bpf_metadata;
  struct Entry {
    std::string_view key{}, value{};
  };
  std::string_view prog_name{};
  std::vector<Entry> entries{};
  std::uint16_t misc = 0;
};

// The counters are the columns of /proc/schedstat of that version, kept as bytes.
template <RecordType Type>
struct SchedstatRecord {
  static constexpr RecordType type = Type;
  std::uint64_t timestamp = 0;
  Cpu cpu{};
  std::uint16_t version = 0;
  std::uint16_t domain = 0;  // SchedstatDomain only
  Bytes counters{};
  std::uint16_t misc = 0;
};
using SchedstatCpu = SchedstatRecord<RecordType::schedstat_cpu>;
using SchedstatDomain = SchedstatRecord<RecordType::schedstat_domain>;

}  // namespace pevent
