// A record is first framed, which finds its bytes, and then parsed on demand:
//
//   if (record.type == RecordType::comm) Comm comm = parse<Comm>(record).value();
//
// The structs are in sideband_records.hpp, trace_records.hpp, sample.hpp, other_records.hpp and
// simpleperf.hpp. Their strings and Bytes point into the record.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "pevent/error.hpp"
#include "pevent/types.hpp"

namespace pevent {

enum class RecordType : std::uint32_t {
  // Written by the kernel.
  mmap = 1,
  lost,
  comm,
  exit,
  throttle,
  unthrottle,
  fork,
  read,
  sample,
  mmap2,
  aux,
  itrace_start,
  lost_samples,
  context_switch,
  switch_cpu_wide,
  namespaces,
  ksymbol,
  bpf_event,
  cgroup,
  text_poke,
  aux_output_hw_id,
  callchain_deferred,
  // Written by perf. From here on there is no sample_id trailer.
  header_attr = 64,
  header_event_type,
  header_tracing_data,
  header_build_id,
  finished_round,
  id_index,
  auxtrace_info,
  auxtrace,
  auxtrace_error,
  thread_map,
  cpu_map,
  stat_config,
  stat,
  stat_round,
  event_update,
  time_conv,
  header_feature,
  compressed,
  finished_init,
  compressed2,
  bpf_metadata,
  schedstat_cpu,
  schedstat_domain,
  // Written by simpleperf.
  simpleperf_kernel_symbol = 32769,
  simpleperf_dso,
  simpleperf_symbol,
  simpleperf_split,
  simpleperf_split_end,
  simpleperf_event_id,
  simpleperf_callchain,
  simpleperf_unwinding_result,
  simpleperf_tracing_data,
  simpleperf_debug,
};

// "MMAP2", "FINISHED_ROUND"; "UNKNOWN" for a type we have no description of.
PEVENT_EXPORT std::string_view name(RecordType type);

// The bits of a header's misc. The high ones mean different things for different types.
namespace misc_bit {
inline constexpr std::uint16_t cpumode_mask = 7, kernel = 1, user = 2, hypervisor = 3,
                               guest_kernel = 4, guest_user = 5;
inline constexpr std::uint16_t mmap_data = 1U << 13, comm_exec = 1U << 13, fork_exec = 1U << 13,
                               switch_out = 1U << 13;
inline constexpr std::uint16_t mmap_build_id = 1U << 14, switch_out_preempt = 1U << 14;
inline constexpr std::uint16_t build_id_size = 1U << 15;
}  // namespace misc_bit

// The bits of a sample type: PERF_SAMPLE_*.
namespace sample_bit {
inline constexpr std::uint64_t ip = 1U << 0, tid = 1U << 1, time = 1U << 2, addr = 1U << 3,
                               read = 1U << 4, callchain = 1U << 5, id = 1U << 6, cpu = 1U << 7,
                               period = 1U << 8, stream_id = 1U << 9, raw = 1U << 10,
                               branch_stack = 1U << 11, regs_user = 1U << 12, stack_user = 1U << 13,
                               weight = 1U << 14, data_src = 1U << 15, identifier = 1U << 16,
                               transaction = 1U << 17, regs_intr = 1U << 18, phys_addr = 1U << 19,
                               aux = 1U << 20, cgroup = 1U << 21, data_page_size = 1U << 22,
                               code_page_size = 1U << 23, weight_struct = 1U << 24;
// Those that the sample_id trailer can hold.
inline constexpr std::uint64_t trailer = tid | time | id | stream_id | cpu | identifier;
}  // namespace sample_bit

// What the bytes of an event's records depend on. Sideband needs only the sample type.
struct Layout {
  std::uint64_t sample_type = 0;
  std::uint64_t read_format = 0, branch_sample_type = 0;
  std::uint64_t sample_regs_user = 0, sample_regs_intr = 0;
  bool sample_id_all = true;  // whether kernel records other than samples have a trailer
  ByteOrder order = host_order;

  bool operator==(const Layout&) const = default;
};

// Who, when and where: a record's trailer, or the same fields of a sample.
struct SampleId {
  Pid pid = no_pid;
  Tid tid = no_tid;
  Time time{};
  std::uint64_t id = 0, stream_id = 0;
  Cpu cpu = no_cpu;
  std::uint64_t identifier = 0;
  std::uint64_t present = 0;  // the sample_bits that were read; writing goes by the Layout

  [[nodiscard]] bool has(std::uint64_t bit) const { return (present & bit) != 0; }
  bool operator==(const SampleId&) const = default;
};

struct Event;

struct Record {
  RecordType type{};
  std::uint16_t misc = 0;
  bool wrapped = false;  // it came out of a COMPRESSED or Split record, and has that one's offset
  bool layout_known = true;  // false if layouts differ and the record's id names no event
  std::uint64_t offset = 0;  // in its file
  Bytes bytes{};             // header, body and trailer
  Bytes payload{};           // what follows AUXTRACE and TRACING_DATA, outside the header's size
  Layout layout{};
  const Event* event = nullptr;  // null for bare records, for perf's own and for unknown ids
  std::string_view file{};       // for messages

  // The distance to the next record.
  [[nodiscard]] std::size_t size() const { return bytes.size() + payload.size(); }
};

// Frames the record that starts at bytes[offset].
PEVENT_EXPORT Result<Record> frame(Bytes bytes, std::uint64_t offset, const Layout& layout);

// Parses into `body`, whose vectors keep their memory from one record to the next.
template <class Body>
PEVENT_EXPORT Result<void> parse(const Record& record, Body& body);

template <class Body>
Result<Body> parse(const Record& record) {
  Body body{};
  if (auto parsed = parse(record, body); !parsed) return parsed.error();
  return body;
}

// For any record, samples too. One that has no such fields gives a SampleId with none present.
PEVENT_EXPORT Result<SampleId> sample_id(const Record& record);

// Appends header, body, trailer and payload. On failure `out` is as it was.
template <class Body>
PEVENT_EXPORT Result<void> append(std::vector<std::uint8_t>& out, const Body& body,
                                  const SampleId& id = {}, const Layout& layout = {});

// Parses a record of any type and appends it again in the given byte order. Bytes that no
// description covers are kept as they are.
PEVENT_EXPORT Result<void> rewrite(std::vector<std::uint8_t>& out, const Record& record,
                                   ByteOrder order);

}  // namespace pevent
