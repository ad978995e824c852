// The kernel's records about tasks, mappings, code and losses. Members have perf_event.h's names;
// `misc` is the header's.
#pragma once

#include "pevent/record.hpp"

namespace pevent {

struct Mmap {
  static constexpr RecordType type = RecordType::mmap;
  Pid pid{};
  Tid tid{};
  Address addr{};
  std::uint64_t len = 0, pgoff = 0;  // both in bytes
  std::string_view filename{};
  std::uint16_t misc = 0;
};

struct Mmap2 {
  static constexpr RecordType type = RecordType::mmap2;
  Pid pid{};
  Tid tid{};
  Address addr{};
  std::uint64_t len = 0, pgoff = 0;
  std::uint32_t maj = 0, min = 0;
  std::uint64_t ino = 0, ino_generation = 0;
  Bytes build_id{};  // up to 20 bytes, in place of the four above if misc has mmap_build_id
  std::uint32_t prot = 0, flags = 0;
  std::string_view filename{};
  std::uint16_t misc = 0;
};

struct Lost {
  static constexpr RecordType type = RecordType::lost;
  std::uint64_t id = 0, lost = 0;
  std::uint16_t misc = 0;
};

struct Comm {
  static constexpr RecordType type = RecordType::comm;
  Pid pid{};
  Tid tid{};
  std::string_view comm{};
  std::uint16_t misc = 0;

  [[nodiscard]] bool exec() const { return (misc & misc_bit::comm_exec) != 0; }
};

template <RecordType Type>
struct TaskRecord {
  static constexpr RecordType type = Type;
  Pid pid{}, ppid{};
  Tid tid{}, ptid{};
  Time time{};
  std::uint16_t misc = 0;
};
using Exit = TaskRecord<RecordType::exit>;
using Fork = TaskRecord<RecordType::fork>;

template <RecordType Type>
struct ThrottleRecord {
  static constexpr RecordType type = Type;
  Time time{};
  std::uint64_t id = 0, stream_id = 0;
  std::uint16_t misc = 0;
};
using Throttle = ThrottleRecord<RecordType::throttle>;
using Unthrottle = ThrottleRecord<RecordType::unthrottle>;

namespace aux_flag {
inline constexpr std::uint64_t truncated = 1, overwrite = 2, partial = 4, collision = 8;
}

struct Aux {
  static constexpr RecordType type = RecordType::aux;
  std::uint64_t aux_offset = 0, aux_size = 0, flags = 0;
  std::uint16_t misc = 0;

  [[nodiscard]] bool truncated() const { return (flags & aux_flag::truncated) != 0; }
};

struct ItraceStart {
  static constexpr RecordType type = RecordType::itrace_start;
  Pid pid{};
  Tid tid{};
  std::uint16_t misc = 0;
};

struct LostSamples {
  static constexpr RecordType type = RecordType::lost_samples;
  std::uint64_t lost = 0;
  std::uint16_t misc = 0;
};

// The trailer names the task that switches in or out.
struct Switch {
  static constexpr RecordType type = RecordType::context_switch;
  std::uint16_t misc = 0;

  [[nodiscard]] bool out() const { return (misc & misc_bit::switch_out) != 0; }
};

// The body names the other task: the next when switching out, the previous when switching in.
struct SwitchCpuWide {
  static constexpr RecordType type = RecordType::switch_cpu_wide;
  Pid next_prev_pid{};
  Tid next_prev_tid{};
  std::uint16_t misc = 0;

  [[nodiscard]] bool out() const { return (misc & misc_bit::switch_out) != 0; }
};

struct Ksymbol {
  static constexpr RecordType type = RecordType::ksymbol;
  Address addr{};
  std::uint32_t len = 0;
  std::uint16_t ksym_type = 0, flags = 0;
  std::string_view name{};
  std::uint16_t misc = 0;

  [[nodiscard]] bool unregisters() const { return (flags & 1U) != 0; }
};

struct TextPoke {
  static constexpr RecordType type = RecordType::text_poke;
  Address addr{};
  Bytes old_bytes{}, new_bytes{};
  std::uint16_t misc = 0;
};

}  // namespace pevent
