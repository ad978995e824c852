// What a story becomes: a recording, its parts, and the flow that a decoder should find.
#pragma once

#include <intel-pt.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "libipt-sb.h"
#include "sideband/synth/options.hpp"

namespace ptsb::synth {

struct Executed {
  Address address{};
  Time time{};  // no two instructions share one
  Pid pid{};
  Tid tid{};
  Cpu cpu{};
};

// Configurations for pt_sb_alloc_pevent_decoder, and the strings that they point to.
struct SidebandConfigs {
  std::vector<pt_sb_pevent_config> configs;
  std::vector<std::shared_ptr<const std::string>> strings;
};

struct PEVENT_EXPORT Output {
  struct Buffer {
    Cpu cpu = pevent::no_cpu;
    Tid tid = pevent::no_tid;
    Code records{};  // bare
    Code trace{};    // with no padding; snapshots follow each other
  };

  Options options;
  Code perf_data;
  Code initial_records;  // bare; those with time 0
  std::vector<Buffer> buffers;
  std::uint64_t sample_type = 0;
  // By path below the folder, such as "sysroot/bin/sh". Kernel code is in sysroot/proc/kcore.
  std::map<std::string, std::shared_ptr<const Code>> files;
  // In time order, all that the recorded trace shows: nothing lost, overwritten or filtered out.
  std::vector<Executed> executed;
  // In time order, what it would show too, but for a loss, a pause or being overwritten.
  std::vector<Executed> unseen{};

  [[nodiscard]] std::vector<std::uint64_t> flow(Given<Tid> tid) const;
  [[nodiscard]] std::map<Tid, std::vector<std::uint64_t>> flows() const;
  [[nodiscard]] std::uint64_t tsc(Given<Time> time) const;
  // For libipt's decoders; points at the buffer's trace.
  [[nodiscard]] pt_config trace_config(std::size_t buffer) const;

  // Writes perf.data, sysroot/ and expected.txt, and returns the path of perf.data.
  std::string save(const std::string& folder) const;
  // Writes sysroot/ and the bare records. Gives a configuration for the initial records and one for
  // each buffer that has any; that of buffer `primary` is the primary one.
  [[nodiscard]] SidebandConfigs save_sideband(const std::string& folder,
                                              std::size_t primary = 0) const;
};

}  // namespace ptsb::synth
