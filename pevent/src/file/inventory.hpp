// What is in a recording, from one pass over its records.
#pragma once

#include <map>
#include <set>

#include "pevent/reader.hpp"
#include "record/unreadable.hpp"

namespace pevent {

struct Inventory {
  struct Buffer {
    Cpu cpu = no_cpu;
    Tid tid = no_tid;
    std::uint64_t chunks = 0, bytes = 0;
  };
  struct Losses {
    std::uint64_t records = 0, samples = 0;
    std::uint64_t truncated_trace = 0, partial_trace = 0;  // AUX records that say so
  };
  // What was mapped as code. One name may stand for several builds.
  struct Code {
    std::string name;
    bool in_kernel = false;
    std::string build_id{};  // raw bytes; empty if the recording has none
    auto operator<=>(const Code&) const = default;
  };

  std::map<RecordType, std::uint64_t> counts;
  std::vector<std::uint64_t> samples;       // by event
  std::map<std::uint32_t, Buffer> buffers;  // by index
  Losses losses;
  std::set<Code> code;
  std::optional<Features::TimeSpan> time;
  UnreadableRecords unreadable;
};

// Views in the result last as long as the reader.
Inventory take_inventory(const Reader& reader);

}  // namespace pevent
