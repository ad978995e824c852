// A shortest-path search over the candidates of neighbouring segments.
#pragma once

#include "place/cut.hpp"
#include "place/evidence.hpp"
#include "place/lattice.hpp"

namespace ptsb::flow {

// One for each job.
class Search {
 public:
  Search(const Timeline& timeline, const TraceConfig& config, std::span<const BufferTrace> traces,
         CandidateFinder& finder, SegmentWalker& walker)
      : timeline_(timeline),
        config_(config),
        traces_(traces),
        finder_(finder),
        walker_(walker, config) {}

  // Appends the parts of the scan's segments from `first` on, which starts where the return stack
  // is known. It goes on past `last` until only one path is left. Cutting a segment can append
  // steps to the scan. Whether more trace around these segments might change a verdict.
  bool place(const BufferTrace& trace, const Scan& scan, std::uint64_t scan_end,
             std::uint32_t first, std::uint32_t last, Placement& placement);

 private:
  struct State {
    Path path;
    Cost cost = 0;  // beyond that of the cheapest
    std::size_t trial = 0;
    const Candidate* candidate = nullptr;  // valid while its column is being made
    // It stands for several paths, and costs no more than any of them. It can put the winner in
    // doubt, but never wins.
    bool merged = false;
  };

  // One step from a state.
  struct Way {
    std::uint32_t from = 0;
    const Candidate* candidate = nullptr;
    VersionRanges versions{};
    std::size_t trial = 0;
    Objection objection;
    Cost cost = 0;
    bool merged = false;
  };

  void restart(const Position& at);
  void add(const Segment& segment, unsigned depth);
  void find_ways(const Setting& setting, const Candidates& found);
  void add_ways(const Setting& setting, Way way);
  std::size_t trial_of(const Segment& segment, const State& from, const CodeView& code);
  std::optional<Halves> cut(const Segment& segment, const Candidates& found);
  [[nodiscard]] const Position& start_of(const Way& way) const;
  std::optional<Halves> cut_before_run(const Segment& segment, std::size_t run, Address address);
  std::optional<Halves> cut_where_flows_part(const Segment& segment);
  void rank_ways();
  [[nodiscard]] Attribution attribute(const Way& way, const Path& path,
                                      const Candidates& found) const;
  State* state_for(State next);
  void take_ways(const Segment& segment, const Candidates& found);
  [[nodiscard]] Lattice::Column column_for(const Segment& segment, const Candidates& found) const;
  void decide();

  const Timeline& timeline_;
  const TraceConfig& config_;
  std::span<const BufferTrace> traces_;
  CandidateFinder& finder_;
  TrialWalker walker_;
  Lattice lattice_;

  const Scan* scan_ = nullptr;
  Placement* placement_ = nullptr;
  std::uint32_t scanned_ = 0;
  std::uint64_t next_offset_ = 0;  // of the scanned segment after it
  Tick elsewhere_until_{};         // other CPUs have trace up to here
  std::optional<Segment> previous_;
  const Anchor* stop_before_ = nullptr;
  bool open_ = false;

  std::vector<State> states_, next_states_;  // the winner so far comes first
  std::vector<Trial> trials_, next_trials_;
  std::vector<Way> ways_;
  bool compares_flows_ = false;
  bool has_rival_versions_ = false;
  bool may_change_inside_ = false;  // the code, while the segment runs
  bool overwhelmed_ = false;
};

}  // namespace ptsb::flow
