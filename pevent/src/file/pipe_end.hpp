// Notices that a pipe recording, which states no size, ends between two records but too early.
#pragma once

#include <map>
#include <optional>

#include "pevent/record.hpp"

namespace pevent {

// perf ends each pass over its buffers with FINISHED_ROUND, and by then it has written all the
// trace that AUX records announce. Unless it is stopped, it goes on until its command has exited.
// Other tools may write no rounds at all.
class PEVENT_EXPORT PipeEnd {
 public:
  // In file order.
  void see(const Record& record);
  // An error if the last round is unfinished, or announced trace is missing.
  [[nodiscard]] std::optional<Error> cut() const;
  // An error if all rounds are whole, but the recorded command has not exited. ptsb's synthetic
  // recordings end with an empty round, which perf never writes, to say that this is intended.
  [[nodiscard]] std::optional<Error> early_end() const;

 private:
  enum class LastRecord : std::uint8_t { other, switch_out, trace_stopped_while_running };

  void see_kernel_record(const Record& record);
  void follow_command(const Record& record);
  [[nodiscard]] Error cut_at(std::uint64_t offset, std::string cause) const;

  std::string file_;
  std::uint64_t end_ = 0;
  std::optional<std::uint64_t> open_round_;  // the offset of a round that has not been finished
  bool has_rounds_ = false, is_by_perf_ = false;
  bool follows_round_ = false, ends_with_empty_round_ = false;
  std::uint64_t announced_ = 0, delivered_ = 0;  // bytes of trace

  std::optional<Pid> command_;  // until it exits
  std::optional<Pid> target_;   // of perf's events
  bool has_command_started_ = false;
  std::map<std::pair<Cpu, Tid>, LastRecord> last_;  // by buffer
};

}  // namespace pevent
