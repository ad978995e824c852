// Trace that is lost on one CPU takes flow from every thread that ran there meanwhile. This finds
// those threads, so that none of their listings hides the loss.
#pragma once

#include "flow/piece_decoder.hpp"

namespace ptsb::flow {

class Holes {
 public:
  Holes(const Recording::Parts& parts, const Selection& selection);

  // Takes the entries in merged order. Gives the gap that must come before this one, if any.
  std::optional<Gap> before(const Entry& entry);

 private:
  struct Hole {
    Tick from{}, to = last_tick;
    GapCause cause{};
  };
  struct Seen {
    const Stint* stint = nullptr;
    bool ends_in_gap = false;
  };

  [[nodiscard]] std::optional<GapCause> lost_in(const Stint& stint) const;

  const Recording::Parts& parts_;
  std::unordered_map<const Lane*, std::vector<Hole>> holes_;
  std::vector<Seen> threads_;  // by serial
};

}  // namespace ptsb::flow
