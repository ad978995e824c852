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

}  // namespace pevent
