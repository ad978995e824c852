// The sideband as a list in order, whatever its source.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "flow/timeline/history.hpp"
#include "model/change.hpp"

namespace ptsb::flow {

// The ring that a record or a trace was written to: a CPU's or a thread's.
struct Ring {
  Cpu cpu = no_cpu;
  Tid tid = no_tid;         // only without a CPU
  std::uint64_t index = 0;  // how many rings had that tid before
  auto operator<=>(const Ring&) const = default;
};

struct SidebandRecord {
  model::Change change;
  model::Task task;  // that was running
  Ring ring;
  std::optional<Time> time;
  std::uint32_t round = 0;  // how often perf had emptied all rings before
  std::uint64_t offset = 0;
  std::string_view text;  // if it was asked for
  Moment moment;          // set by put_in_order()
};

struct Sideband {
  std::vector<SidebandRecord> records;
  std::deque<std::string> texts;
  bool timed = false;  // set by put_in_order()
  bool per_cpu = true;
  bool per_task = false;     // only some tasks were traced, and tracing stopped at their switches
  bool has_switches = true;  // were asked for, and can be read
  bool has_many_rings = false;  // whether or not any of their records is left
  bool cut = false;             // the last records are missing
};

// From file order to the order in which things happened.
void put_in_order(Sideband& sideband);

}  // namespace ptsb::flow
