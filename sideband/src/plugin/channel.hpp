// A channel is one time-ordered sequence of sideband records, such as one CPU's perf records, with
// the plugin that reads them. It is "primary" if it was recorded beside the trace being decoded.
// Functions return zero or a negated pt_error_code.
#pragma once

#include "libipt-sb.h"

namespace ptsb::plugin {

class Channel {
 public:
  explicit Channel(bool primary) : primary_(primary) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  virtual ~Channel() = default;

  // Reads the next record and gives the TSC at which it is due, or returns -pte_eos.
  virtual int fetch(std::uint64_t& tsc) = 0;
  virtual int print(FILE* stream, std::uint32_t flags) = 0;
  // Applies the fetched record. `image` is null unless the channel is primary.
  virtual int apply(pt_image** image, const pt_event& event) = 0;
  // Does what apply() had to defer, such as a context switch. Called at each event while
  // has_deferred_work() is true.
  virtual int apply_deferred(pt_image** image, const pt_event& event) = 0;
  [[nodiscard]] virtual bool has_deferred_work() const = 0;

 private:
  friend class ChannelQueue;
  enum class State : std::uint8_t { not_started, queued, drained, failed };

  bool primary_;
  State state_ = State::not_started;
  bool is_listed_as_deferring_ = false;
  std::uint64_t tsc_ = 0;           // of the fetched record
  std::uint64_t fetch_number_ = 0;  // higher if it has fetched more recently; breaks ties
};

}  // namespace ptsb::plugin
