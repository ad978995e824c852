// Selects records by type, task, CPU and time.
#pragma once

#include <optional>
#include <vector>

#include "pevent/record.hpp"

namespace pevent {

// An empty list selects all. A record that does not say what a filter asks about is left out.
struct RecordFilter {
  std::vector<RecordType> types{};
  std::vector<Pid> pids{};
  std::vector<Tid> tids{};
  std::vector<Cpu> cpus{};
  std::optional<Time> from{}, to{};  // inclusive

  [[nodiscard]] bool selects(const Record& record) const;
};

// "MMAP2" in any case, with or without PERF_RECORD_; or a number.
std::optional<RecordType> record_type_named(std::string_view text);
// "tid,time,cpu" in any case, with or without PERF_SAMPLE_; or a number, such as 0x86.
std::optional<std::uint64_t> sample_type_named(std::string_view text);
// "IP|TID|TIME".
std::string sample_type_names(std::uint64_t sample_type);

}  // namespace pevent
