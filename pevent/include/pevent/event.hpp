// What was recorded: perf_event_attr, with the ids and the name that perf keeps beside it.
#pragma once

#include <string>
#include <vector>

#include "pevent/record.hpp"

namespace pevent {

// The bit fields of perf_event_attr, as a little-endian machine lays them out.
namespace attr_flag {
inline constexpr std::uint64_t disabled = 1ULL << 0, inherit = 1ULL << 1, pinned = 1ULL << 2,
                               exclusive = 1ULL << 3, exclude_user = 1ULL << 4,
                               exclude_kernel = 1ULL << 5, exclude_hv = 1ULL << 6,
                               exclude_idle = 1ULL << 7, mmap = 1ULL << 8, comm = 1ULL << 9,
                               freq = 1ULL << 10, inherit_stat = 1ULL << 11,
                               enable_on_exec = 1ULL << 12, task = 1ULL << 13,
                               watermark = 1ULL << 14, precise_ip_mask = 3ULL << 15,
                               mmap_data = 1ULL << 17, sample_id_all = 1ULL << 18,
                               exclude_host = 1ULL << 19, exclude_guest = 1ULL << 20,
                               exclude_callchain_kernel = 1ULL << 21,
                               exclude_callchain_user = 1ULL << 22, mmap2 = 1ULL << 23,
                               comm_exec = 1ULL << 24, use_clockid = 1ULL << 25,
                               context_switch = 1ULL << 26, write_backward = 1ULL << 27,
                               namespaces = 1ULL << 28, ksymbol = 1ULL << 29,
                               bpf_event = 1ULL << 30, aux_output = 1ULL << 31, cgroup = 1ULL << 32,
                               text_poke = 1ULL << 33, build_id = 1ULL << 34;
}  // namespace attr_flag

// The fixed values of Attribute::type. Other PMUs, Intel PT among them, get theirs at boot.
namespace event_type {
inline constexpr std::uint32_t hardware = 0, software = 1, tracepoint = 2, hw_cache = 3, raw = 4,
                               breakpoint = 5;
}

struct Attribute {
  std::uint32_t type = 0;
  // Members past this many bytes are zero when read, and are not written. 0 means 64. The default
  // is the largest that perf 6.1 accepts.
  std::uint32_t size = 128;
  std::uint64_t config = 0;
  std::uint64_t sample_period = 0;  // a frequency, with attr_flag::freq
  std::uint64_t sample_type = 0, read_format = 0;
  std::uint64_t flags = 0;
  std::uint32_t wakeup_events = 0, bp_type = 0;
  std::uint64_t config1 = 0, config2 = 0;
  std::uint64_t branch_sample_type = 0, sample_regs_user = 0;
  std::uint32_t sample_stack_user = 0;
  std::int32_t clockid = 0;
  std::uint64_t sample_regs_intr = 0;
  std::uint32_t aux_watermark = 0;
  std::uint16_t sample_max_stack = 0;
  std::uint32_t aux_sample_size = 0, aux_action = 0;
  std::uint64_t sig_data = 0, config3 = 0, config4 = 0;
  std::vector<std::uint8_t> tail{};  // what a newer kernel has added

  [[nodiscard]] bool has(std::uint64_t flag) const { return (flags & flag) != 0; }
  [[nodiscard]] Layout layout(ByteOrder order = host_order) const {
    return {sample_type,
            read_format,
            branch_sample_type,
            sample_regs_user,
            sample_regs_intr,
            has(attr_flag::sample_id_all),
            order};
  }
  bool operator==(const Attribute&) const = default;
};

struct Event {
  Attribute attr{};
  std::vector<std::uint64_t> ids{};
  std::string name{};  // empty if the recording does not say

  bool operator==(const Event&) const = default;
};

}  // namespace pevent
