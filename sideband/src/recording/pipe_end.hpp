// Notices that a pipe recording, which states no size, ends between two records but too early.
#pragma once

#include <optional>

#include "pevent/record.hpp"

namespace ptsb::flow {

// perf ends each pass over its buffers with FINISHED_ROUND, and by then it has written all the
// trace that AUX records announce. Other tools may write no rounds at all.
class PipeEnd {
 public:
  // In file order.
  void see(const pevent::Record& record);
  [[nodiscard]] std::optional<pevent::Error> cut() const;

 private:
  std::optional<pevent::Error> open_round_;
  bool has_rounds_ = false;
  std::uint64_t announced_ = 0, delivered_ = 0;  // bytes of trace
};

}  // namespace ptsb::flow
