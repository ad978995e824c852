// A buffer's trace with a timestamp added before each enable that needs one.
#pragma once

#include "report/ptxed/enables.hpp"

namespace ptsb::report {

class TimedTrace {
 public:
  TimedTrace(const Recording& recording, const std::vector<Enable>& enables);

  [[nodiscard]] bool differs() const { return !additions_.empty(); }
  [[nodiscard]] std::vector<std::uint8_t> made_from(Bytes recorded) const;
  [[nodiscard]] std::uint64_t offset_of(std::uint64_t recorded_offset) const;

 private:
  struct Addition {
    std::uint64_t offset;       // in the recorded trace
    std::uint64_t bytes_added;  // by this and all before it
    std::vector<std::uint8_t> packets;
  };

  std::vector<Addition> additions_;
};

}  // namespace ptsb::report
