// The sideband as one list of changes, from perf or from a RecordingBuilder's caller. perf writes
// its buffers one after another, so the list must be sorted before the timeline can replay it.
#pragma once

#include <array>
#include <memory>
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

// The switch, AUX and ITRACE_START records that came right after a record, from the same buffer and
// round, and in order of time. A recording can have millions, so each is packed into a few bytes.
struct PackedRecords {
  Bytes bytes;
  Time last_time{};  // 0 if there are none
  std::uint64_t last_offset = 0;
  std::uint32_t count = 0, switches = 0;
};

struct SidebandRecord {
  model::Change change;
  model::Task task;  // on the CPU when it was written
  BufferId buffer;
  std::optional<Time> time;
  std::uint32_t round = 0;            // FINISHED_ROUND records before it
  std::uint32_t logged = not_logged;  // the index of its perf record in the RecordLog
  std::uint64_t offset = 0;           // in the file, or the number of the builder call
  ChangeTiming timing;                // set by put_in_order()
  PackedRecords packed;
};

// A change that the caller gave by a byte offset in a buffer's trace, and not by time.
struct ChangeOffset {
  BufferId buffer;
  std::uint64_t offset = 0;
  Tick tick{};
};

// What perf was asked to record. It decides what a missing record means.
struct Coverage {
  bool per_cpu = true;            // a buffer for each CPU, not for each thread
  bool per_task = false;          // only some tasks were traced
  bool inherits = true;           // and their children too
  bool records_switches = false;  // switch records were asked for, and can be read
  bool has_many_buffers = false;  // even if a cut file has records of only one
  bool is_controlled = false;     // recorded with --control, so it may have pauses
};

struct Sideband {
  using Block = std::array<std::uint8_t, 64 << 10>;

  std::vector<SidebandRecord> records;         // without those that are packed; see RecordsInOrder
  std::vector<std::unique_ptr<Block>> blocks;  // that the packed records lie in
  std::vector<ChangeOffset> change_offsets;    // in order
  Coverage coverage;
  bool is_callers_own = false;  // it has no perf record
  bool is_in_order = false;     // the records' timings are already set
  bool timed = false;           // set by put_in_order()
  bool cut = false;             // the last records are missing
};

bool has_times(std::span<const SidebandRecord> records);

// Sorts the records from file order into the order in which things happened, and sets their
// timings.
void put_in_order(Sideband& sideband);

}  // namespace ptsb::flow
