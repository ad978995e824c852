// The sched:sched_switch tracepoint, which tells of switches on kernels with no SWITCH records.
#pragma once

#include "sideband/synth/options.hpp"

namespace ptsb::synth {

inline constexpr std::uint16_t sched_switch_id = 316;

struct SwitchedTask {
  Tid tid;
  std::string_view comm;
};

// The feature section with its format.
Code sched_switch_tracing_data();
// The raw data of one sample.
Code sched_switch_data(SwitchedTask previous, SwitchedTask next, bool preempted);

}  // namespace ptsb::synth
