// What a sideband record says has happened, independent of the record's layout.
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

// No perf record says this. It comes from a RecordingBuilder.
struct Unmapped {
  Pid pid{};
  Address begin{}, end{};
};

struct KernelMapped {
  std::shared_ptr<const Origin> origin;
};

struct KernelUnmapped {
  Address begin{}, end{};
};

// A TEXT_POKE record, with the old and the new bytes.
struct KernelPatched {
  Address address{};
  pevent::Bytes before, after;
};

struct Forked {
  Task child, parent;
  bool inherits = true;  // false if perf made the record up for a task that was already running
  pevent::Time time{};
};

// A COMM record: a thread gets a name, perhaps by an exec.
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

// An ITRACE_START record.
struct TraceStarted {
  Task task;
};

// A context switch. `previous` or `next` is empty if the record does not name that task.
struct Switched {
  bool out = false;  // the record was written at the switch-out, not the switch-in
  std::optional<Task> previous, next;
};

// An AUX record: the kernel has written this range of the trace buffer.
struct TraceWritten {
  std::uint64_t offset = 0, size = 0;
  bool truncated = false, partial = false, overwrite = false;
};

struct RecordsLost {
  std::uint64_t count = 0;
};

// monostate: the record changes nothing. Views point into the record.
using Change =
    std::variant<std::monostate, Mapped, Unmapped, KernelMapped, KernelUnmapped, KernelPatched,
                 Forked, Named, Exited, TraceStarted, Switched, TraceWritten, RecordsLost>;

}  // namespace ptsb::model
