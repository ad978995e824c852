// One stream of sideband, as a session sees it. Results are zero or a negated pt_error_code.
#pragma once

#include "libipt-sb.h"

namespace ptsb::plugin {

class Channel {
 public:
  explicit Channel(bool primary) : primary_(primary) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  virtual ~Channel() = default;

  // Moves on to the next record, or returns -pte_eos.
  virtual int fetch(std::uint64_t& tsc) = 0;
  virtual int print(FILE* stream, std::uint32_t flags) = 0;
  virtual int apply(pt_image** image, const pt_event& event) = 0;
  // Carries out what apply() put off. Called for each event while unsettled().
  virtual int settle(pt_image** image, const pt_event& event) = 0;
  [[nodiscard]] virtual bool unsettled() const = 0;

 private:
  friend class Schedule;
  enum class State : std::uint8_t { fresh, queued, drained, failed };

  bool primary_;
  State state_ = State::fresh;
  bool listed_ = false;  // as unsettled
  std::uint64_t tsc_ = 0;
  std::uint64_t turn_ = 0;  // higher if it has fetched more recently
};

}  // namespace ptsb::plugin
