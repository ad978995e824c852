// What a recording says about the machine and about itself, in its feature sections.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pevent/record.hpp"

namespace pevent {

enum class Feature : std::uint32_t {
  tracing_data = 1,
  build_id,
  hostname,
  os_release,
  version,
  arch,
  nr_cpus,
  cpu_description,
  cpuid,
  total_memory,
  command_line,
  event_desc,
  cpu_topology,
  numa_topology,
  branch_stack,
  pmu_mappings,
  group_desc,
  auxtrace,
  stat,
  cache,
  sample_time,
  memory_topology,
  clockid,
  dir_format,
  bpf_prog_info,
  bpf_btf,
  compressed,
  cpu_pmu_caps,
  clock_data,
  hybrid_topology,
  pmu_caps,
  simpleperf_file = 128,
  simpleperf_meta_info,
  simpleperf_debug_unwind,
  simpleperf_debug_unwind_file,
  simpleperf_file2,
};

// "CPUID"; "UNKNOWN" for a number not listed above.
PEVENT_EXPORT std::string_view name(Feature feature);

// A feature as it is stored, whether or not we know it.
struct Section {
  Feature feature{};
  Bytes bytes{};
  std::uint64_t offset = 0;  // in the file it was read from
};

// An entry of the build-id section, or the record that stands for one in a pipe.
struct BuildId {
  static constexpr RecordType type = RecordType::header_build_id;
  Pid pid = no_pid;
  Bytes id{};  // 20 bytes, padded with zeros, unless misc has build_id_size
  std::string_view filename{};
  std::uint16_t misc = misc_bit::user | misc_bit::build_id_size;
};

// The sections that we decode. An empty member stands for a section that is absent. Strings and
// Bytes point into the recording, or at what the writer's caller owns.
struct Features {
  struct CpuCount {
    std::uint32_t available = 0, online = 0;
  };
  struct Pmu {
    std::uint32_t type = 0;
    std::string_view name{};
  };
  struct Group {
    std::string_view name{};
    std::uint32_t leader = 0, members = 0;
  };
  struct NumaNode {
    std::uint32_t node = 0;
    std::uint64_t total_kb = 0, free_kb = 0;
    std::string_view cpus{};
  };
  struct Setting {
    std::string_view name{}, value{};
  };
  struct PmuCaps {
    std::vector<Setting> caps{};
    std::string_view pmu{};
  };
  struct TimeSpan {
    Time first{}, last{};
  };
  struct Compression {
    std::uint32_t version = 0, type = 0, level = 0, ratio = 0, mmap_len = 0;
  };
  struct ClockData {
    std::uint32_t version = 0, clockid = 0;
    std::uint64_t wall_clock_ns = 0, clockid_time_ns = 0;
  };
  struct BpfFunction {
    Address address{};
    Bytes code{};
  };
  struct BpfProgram {
    std::uint32_t id = 0;  // as in its BPF_EVENT records
    // None if it was not compiled to machine code, or if the kernel hid its addresses from perf.
    std::vector<BpfFunction> functions{};
  };

  Bytes tracing_data{};  // see tracefs.hpp
  std::vector<BuildId> build_ids{};
  std::string_view hostname{}, os_release{}, version{}, arch{};
  std::optional<CpuCount> nr_cpus{};
  std::string_view cpu_description{};
  std::string_view cpuid{};  // on x86, "GenuineIntel,FAMILY,MODEL,STEPPING" in decimal
  std::optional<std::uint64_t> total_memory_kb{};
  std::vector<std::string_view> command_line{};
  std::vector<NumaNode> numa_nodes{};
  std::vector<Pmu> pmu_mappings{};
  std::vector<Group> groups{};
  std::optional<TimeSpan> sample_time{};
  std::optional<std::uint64_t> clock_resolution_ns{}, dir_format{};
  std::optional<Compression> compression{};
  std::vector<Setting> cpu_pmu_caps{};
  std::optional<ClockData> clock_data{};
  std::vector<Setting> hybrid_cpus{};  // a PMU's name, and its CPUs
  std::vector<PmuCaps> pmu_caps{};
  std::vector<Setting> simpleperf_meta_info{};
  std::vector<BpfProgram> bpf_programs{};
};

}  // namespace pevent
