// The sideband as a list in order, whatever its source.
#pragma once

#include <span>
#include <vector>

#include "model/change.hpp"
#include "timeline/tick.hpp"

namespace ptsb::flow {

// The buffer that a record or a trace was written to: a CPU's or a thread's.
struct BufferId {
  Cpu cpu = no_cpu;
  Tid tid = no_tid;         // only without a CPU
  std::uint64_t index = 0;  // how many buffers had that tid before
  auto operator<=>(const BufferId&) const = default;
};

inline constexpr std::uint32_t not_logged = ~0U;

struct SidebandRecord {
  model::Change change;
  model::Task task;  // that was running
  BufferId buffer;
  std::optional<Time> time;
  std::uint32_t round = 0;            // how often perf had emptied all buffers before
  std::uint32_t logged = not_logged;  // the index of its perf record in the RecordLog
  std::uint64_t offset = 0;           // of that record, or else the number of the builder's call
  ChangeTiming timing;                      // set by put_in_order()
};

// A change that the caller placed by a byte offset in a buffer.
struct ChangeOffset {
  BufferId buffer;
  std::uint64_t offset = 0;
  Tick tick{};
};

// What was traced, and so what the lack of a record means.
struct Coverage {
  bool per_cpu = true;
  bool per_task = false;          // only some tasks were traced
  bool inherits = true;           // and their children too
  bool records_switches = false;  // switch records were asked for, and can be read
  bool has_many_buffers = false;  // whether or not any of their records is left
  bool is_controlled = false;     // perf could be told to pause it
};

struct Sideband {
  std::vector<SidebandRecord> records;
  std::vector<ChangeOffset> change_offsets;  // in order
  Coverage coverage;
  bool is_in_order = false;  // the records have their moments already
  bool timed = false;        // set by put_in_order()
  bool cut = false;          // the last records are missing
};

bool has_times(std::span<const SidebandRecord> records);

// From the order in which the records were read to the order in which things happened.
void put_in_order(Sideband& sideband);

}  // namespace ptsb::flow
