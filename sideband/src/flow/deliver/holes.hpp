// Trace that is lost on one CPU takes flow from every thread that ran there meanwhile. This finds
// those threads, so that none of their listings hides the loss.
#pragma once

#include "flow/deliver/piece_decoder.hpp"

namespace ptsb::flow {

class Holes {
 public:
  Holes(const Recording::Parts& parts, const Selection& selection);

  // Takes the entries in merged order. Gives the gap that must come before this one, if any.
  std::optional<Gap> before(const Entry& entry);
  // After the last entry, one by one: the gaps of the threads that never came back from a hole.
  std::optional<Gap> next_at_end();

 private:
  struct Hole {
    Tick from{}, to = last_tick;
    GapCause cause{};
    std::uint32_t buffer = 0;
    std::uint64_t offset = 0;
  };
  struct Seen {
    const Stint* stint = nullptr;
    bool ends_in_gap = false;
    std::size_t holes_behind = 0;  // of that stint's lane
  };

  struct Hit {
    const Stint* stint;
    const Hole* hole;

    [[nodiscard]] Gap gap_at(const Place& place) const;
  };

  // The first hole that a thread ran into after it was last seen, in its stints before `end`.
  [[nodiscard]] std::optional<Hit> first_hit(const ThreadLife& thread, const Seen& last,
                                             std::size_t end) const;

  const Recording::Parts& parts_;
  const Selection& selection_;
  std::size_t ended_ = 0;  // threads that next_at_end() has been through
  std::unordered_map<const Lane*, std::vector<Hole>> holes_;
  std::vector<Seen> threads_;  // by serial
};

}  // namespace ptsb::flow
