// PERF_RECORD_SAMPLE and PERF_RECORD_READ.
#pragma once

#include "pevent/record.hpp"

namespace pevent {

// The bits of Layout::read_format.
namespace read_bit {
inline constexpr std::uint64_t time_enabled = 1, time_running = 2, id = 4, group = 8, lost = 16;
}

// The bits of Layout::branch_sample_type that change a sample's bytes.
namespace branch_bit {
inline constexpr std::uint64_t hw_index = 1U << 17, counters = 1U << 19;
}

struct ReadValues {
  struct Counter {
    std::uint64_t value = 0, id = 0, lost = 0;
    bool operator==(const Counter&) const = default;
  };
  std::uint64_t time_enabled = 0, time_running = 0;
  std::vector<Counter> counters{};  // exactly one without read_bit::group
  bool operator==(const ReadValues&) const = default;
};

struct Read {
  static constexpr RecordType type = RecordType::read;
  Pid pid{};
  Tid tid{};
  ReadValues values{};
  std::uint16_t misc = 0;
};

struct Branch {
  Address from{}, to{};
  std::uint64_t flags = 0;  // the bit fields, as a little-endian machine lays them out

  [[nodiscard]] bool mispredicted() const { return (flags & 1) != 0; }
  [[nodiscard]] bool predicted() const { return (flags & 2) != 0; }
  [[nodiscard]] bool in_transaction() const { return (flags & 4) != 0; }
  [[nodiscard]] bool aborted() const { return (flags & 8) != 0; }
  [[nodiscard]] unsigned cycles() const { return (flags >> 4) & 0xffffU; }
  [[nodiscard]] unsigned kind() const { return (flags >> 20) & 0xfU; }
  bool operator==(const Branch&) const = default;
};

struct BranchStack {
  // With branch_bit::hw_index; absent even then if the kernel had no stack to give.
  std::optional<std::uint64_t> hw_idx{};
  std::vector<Branch> entries{};
  std::vector<std::uint64_t> counters{};  // one for each entry, with branch_bit::counters
  bool operator==(const BranchStack&) const = default;
};

struct Registers {
  std::uint64_t abi = 0;                // 0: none were taken, 1: 32-bit, 2: 64-bit
  std::vector<std::uint64_t> values{};  // one for each bit of the Layout's mask
  bool operator==(const Registers&) const = default;
};

// Members that the sample type does not select keep their defaults.
struct Sample {
  static constexpr RecordType type = RecordType::sample;
  // Writing takes these from here, not from the SampleId passed beside the sample.
  SampleId id{};
  Address ip{}, addr{};
  std::uint64_t period = 0;
  ReadValues read{};
  std::vector<Address> callchain{};
  Bytes raw{};  // in the recording's byte order; writing pads it so that it ends on 8 bytes
  BranchStack branch_stack{};
  Registers regs_user{};
  Bytes stack_user{};
  std::uint64_t stack_user_used = 0;  // how much of stack_user is valid
  // As a struct: var1_dw in the low 32 bits, then var2_w and var3_w.
  std::uint64_t weight = 0;
  std::uint64_t data_src = 0, transaction = 0;
  Registers regs_intr{};
  std::uint64_t phys_addr = 0, cgroup = 0, data_page_size = 0, code_page_size = 0;
  Bytes aux{};  // a snapshot of the trace buffer; writing pads it to 8 bytes
  std::uint16_t misc = 0;
};

}  // namespace pevent
