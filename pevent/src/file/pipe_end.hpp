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
  // Nothing if it has seen no record.
  [[nodiscard]] std::optional<Error> cut() const;
  // All rounds are whole, but more should follow. The builder ends with an empty round, which perf
  // never writes, to say that none does.
  [[nodiscard]] std::optional<Error> early_end() const;

 private:
  enum class Last : std::uint8_t { other, switch_out, stop_under_thread };

  void see_kernel_record(const Record& record);
  void follow_command(const Record& record);
  [[nodiscard]] Error cut_at(std::uint64_t offset, std::string cause) const;

  std::string file_;
  std::uint64_t end_ = 0;
  std::optional<std::uint64_t> open_round_;  // its offset
  bool has_rounds_ = false, is_by_perf_ = false;
  bool follows_round_ = false, ends_with_empty_round_ = false;
  std::uint64_t announced_ = 0, delivered_ = 0;  // bytes of trace

  std::optional<Pid> command_;  // until it exits
  std::optional<Pid> target_;   // of perf's events
  bool has_command_started_ = false;
  std::map<std::pair<Cpu, Tid>, Last> last_;  // by buffer
};

}  // namespace pevent
