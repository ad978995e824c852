// Decides between the candidates of neighbouring segments, by place and by consistency.
//
// Each way to give every segment one candidate is a path, and each thing that speaks against a
// path has a cost. The cheapest path wins. Where an equally cheap one gives other flow, the
// segment is uncertain.
#pragma once

#include "flow/place/placer.hpp"

namespace ptsb::flow {

class Contest {
 public:
  Contest(PlacedPiece& piece, const std::vector<std::vector<Context>>& rivals,
          SegmentWalker& walker, RunBuffer& runs, std::optional<Address> switch_address,
          const Recording::Parts& parts)
      : piece_(piece),
        rivals_(rivals),
        walker_(walker),
        runs_(runs),
        switch_address_(switch_address),
        parts_(parts) {}

  // Places the segments [first, end). Whether any is left uncertain.
  bool decide(std::size_t first, std::size_t end);

 private:
  using Cost = std::int64_t;

  struct Trial {
    Cost cost = 0;
    std::uint64_t flow = 0;  // a hash of what ran
    std::optional<std::size_t> switches;
    bool stands_at_switch = false;  // it began there, and ran nothing
    std::optional<Address> last;    // the last block that it ran, or else where it stood
    std::optional<Address> next, user_stop;
  };

  struct State {
    Context context;
    Trial trial;
    Cost before = 0, after = 0;  // of the cheapest path up to and including it, and from it on
    std::size_t previous = 0;
    std::uint64_t start = 0, end = 0;  // fingerprints of the walk's position
  };

  [[nodiscard]] bool has_rival_threads(std::size_t index) const;
  void advance(std::size_t index);
  void add_costs_after(std::size_t first);
  Trial attempt(const Segment& segment, const Context& context, Position& at);
  [[nodiscard]] Cost step_cost(std::size_t index, const State& from, const Context& to) const;
  [[nodiscard]] static bool replaces_running_code(const Segment& segment, const State& from,
                                                  const Context& to);
  [[nodiscard]] Cost own_change_cost(std::size_t index, const State& from, const Context& to) const;

  PlacedPiece& piece_;
  const std::vector<std::vector<Context>>& rivals_;
  SegmentWalker& walker_;
  RunBuffer& runs_;
  std::optional<Address> switch_address_;
  const Recording::Parts& parts_;
  bool overwhelmed_ = false;  // a likely path was dropped for lack of room
  std::vector<std::vector<State>> layers_;
  std::vector<Position> positions_;  // after each state of the last layer
};

}  // namespace ptsb::flow
