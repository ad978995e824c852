// What sideband records mean, apart from how they are spelled.
#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <variant>

#include "model/mapping.hpp"

namespace ptsb::model {

struct Task {
  Pid pid = pevent::no_pid;  // sched_switch gives only a tid
  Tid tid = pevent::no_tid;
  bool operator==(const Task&) const = default;
};

struct Mapped {
  Task task;
  std::shared_ptr<const Origin> origin;
};

struct KernelMapped {
  std::shared_ptr<const Origin> origin;
};

struct KernelUnmapped {
  Address begin{}, end{};
};

struct KernelPatched {
  Address address{};
  pevent::Bytes before, after;
};

struct Forked {
  Task child, parent;
  bool inherits = true;  // not so when perf made the record up for a task that already ran
  pevent::Time time{};
};

struct Named {
  Task task;
  std::string_view comm;
  bool exec = false;
};

struct Exited {
  Task task;
  pevent::Time time{};
  Pid parent = pevent::no_pid;
};

struct TraceStarted {
  Task task;
};

// A side is missing where the record does not name it.
struct Switched {
  bool out = false;
  std::optional<Task> previous, next;
};

struct TraceWritten {
  std::uint64_t offset = 0, size = 0;
  bool truncated = false, partial = false, overwrite = false;
};

struct RecordsLost {
  std::uint64_t count = 0;
};

// monostate: the record changes nothing. Views point into the record.
using Change =
    std::variant<std::monostate, Mapped, KernelMapped, KernelUnmapped, KernelPatched, Forked, Named,
                 Exited, TraceStarted, Switched, TraceWritten, RecordsLost>;

}  // namespace ptsb::model
