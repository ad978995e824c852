// Chooses perf's options, and says what to change when they did not do.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "recorder/machine.hpp"
#include "recorder/shell_words.hpp"
#include "sideband/items.hpp"

namespace ptsb::recorder {

struct Wishes {
  bool kernel = false, fine_time = false;
  bool ring = false;                      // keep only the last trace
  std::optional<std::uint64_t> buffer{};  // bytes of trace for each CPU
  Words terms{};                          // of the event, such as "mtc_period=9"
  Words perf_options{};
};

struct Plan {
  Words options;  // of `perf record`, but for its output and the process to trace
  std::uint64_t trace_buffer = 0, sideband_buffer = 0;
  bool is_ring = false;
  bool names_cpus = false;  // the user's options do, so perf gets no process
  bool has_filter = false;
  bool may_grow = true;                // this user may have a larger trace buffer
  bool can_ping = true;                // perf's control channel has that command
  std::vector<std::string> remarks{};  // on wishes that are met only in part
};

// Throws Obstacle.
Plan make_plan(const Wishes& wishes, Machine machine, const Perf& perf);

// The first of the user's options that would take from ptsb what it must control, or "".
std::string reserved_option(const Words& perf_options);

// For a perf that ended before it traced. `said` is what it printed.
std::string why_perf_failed(const Plan& plan, const Machine& machine, const std::string& said);

// A remedy in the words of `ptsb record`. Empty where the usual one serves.
std::string advice(GapCause cause, const Plan& plan);

}  // namespace ptsb::recorder
