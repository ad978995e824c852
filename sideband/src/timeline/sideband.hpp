// The sideband as a list in order, whatever its source.
#pragma once

#include <deque>
#include <string>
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

struct SidebandRecord {
  model::Change change;
  model::Task task;  // that was running
  BufferId buffer;
  std::optional<Time> time;
  std::uint32_t round = 0;  // how often perf had emptied all buffers before
  std::uint64_t offset = 0;
  std::string_view text;  // if it was asked for
  Moment moment;          // set by put_in_order()
};

struct Sideband {
  std::vector<SidebandRecord> records;
  std::deque<std::string> texts;
  bool timed = false;  // set by put_in_order()
  bool per_cpu = true;
  bool per_task = false;          // only some tasks were traced
  bool inherits = true;           // and their children too
  bool records_switches = false;  // switch records were asked for, and can be read
  bool has_many_buffers = false;  // whether or not any of their records is left
  bool is_controlled = false;     // perf could be told to pause it
  bool cut = false;               // the last records are missing
};

// From file order to the order in which things happened.
void put_in_order(Sideband& sideband);

}  // namespace ptsb::flow
