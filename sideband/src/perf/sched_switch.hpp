// Reads context switches from samples of the sched:sched_switch tracepoint, for recordings that
// have no PERF_RECORD_SWITCH.
#pragma once

#include <optional>

#include "model/change.hpp"
#include "pevent/reader.hpp"
#include "pevent/sample.hpp"
#include "pevent/tracefs.hpp"

namespace ptsb::flow {

class SchedSwitch {
 public:
  // Nothing if the recording does not have the tracepoint.
  static std::optional<SchedSwitch> find(const pevent::Reader& reader);

  // Whether the record is a sample of this tracepoint.
  [[nodiscard]] bool describes(const pevent::Record& record) const;
  [[nodiscard]] pevent::Result<model::Switched> read(const pevent::Record& record,
                                                     const pevent::Sample& sample) const;

 private:
  std::uint64_t id_ = 0;
  pevent::tracefs::Field previous_, next_;
};

}  // namespace ptsb::flow
