// The shortest-path search that chooses among the candidates of consecutive segments. For each
// segment it extends every state by every candidate, adds what the rules charge, and keeps the
// cheap ones. The path graph then picks the winner.
#pragma once

#include "place/cut.hpp"
#include "place/evidence.hpp"
#include "place/path_graph.hpp"

namespace ptsb::flow {

// Each job has its own.
class Search {
 public:
  Search(const Timeline& timeline, const TraceConfig& config, std::span<const BufferTrace> traces,
         CandidateFinder& finder, SegmentWalker& walker, CountedWalks* counted)
      : timeline_(timeline),
        config_(config),
        traces_(traces),
        finder_(finder),
        walker_(walker, config, counted) {}

  // Places the scan's segments from `first`, where the return stack must be known, to `last`, and
  // on until only one path is left. Appends them to `placement`. Returns whether searching more
  // trace around them might change the result. `threads_compete`: some segment has several
  // candidates.
  bool place(const BufferTrace& trace, const Scan& scan, std::uint64_t scan_end,
             std::uint32_t first, std::uint32_t last, bool threads_compete, Placement& placement);

 private:
  // The end of one or more paths that the rules can no longer tell apart.
  struct State {
    Path path;
    Cost cost = 0;                         // above that of the cheapest state
    std::size_t trial = 0;                 // its last walk, in `trials_`
    const Candidate* candidate = nullptr;  // valid only while its segment is being added
    // To bound their number, states can be merged. Such a state costs no more than any of its
    // paths. It can put the winner in doubt, but never wins.
    bool merged = false;
  };

  // Giving the current segment to one candidate, in a range of versions, after the state `from`.
  struct Transition {
    std::uint32_t from = 0;
    const Candidate* candidate = nullptr;
    VersionRanges versions{};
    std::size_t trial = 0;
    Penalty penalty;
    Cost cost = 0;
    bool merged = false;
  };

  void restart(const WalkState& at);
  void add(const Segment& segment, unsigned depth);
  void find_transitions(const SegmentContext& context, const Candidates& found);
  void add_transitions(const SegmentContext& context, Transition transition);
  std::size_t trial_of(const Segment& segment, const State& from, const CodeView& code);
  std::optional<Halves> cut(const Segment& segment, const Candidates& found);
  [[nodiscard]] const WalkState& start_of(const Transition& transition) const;
  std::optional<Halves> cut_before_run(const Segment& segment, WalkStop run, Address address);
  std::optional<Halves> cut_where_flows_differ(const Segment& segment);
  void sort_transitions();
  [[nodiscard]] Attribution attribute(const Transition& transition, const Path& path,
                                      const Candidates& found) const;
  State* state_for(State next);
  void take_transitions(const Segment& segment, const Candidates& found);
  [[nodiscard]] PathGraph::Column column_for(const Segment& segment, const Candidates& found) const;
  void decide();

  const Timeline& timeline_;
  const TraceConfig& config_;
  std::span<const BufferTrace> traces_;
  CandidateFinder& finder_;
  TrialWalker walker_;
  PathGraph graph_;

  const Scan* scan_ = nullptr;
  Placement* placement_ = nullptr;
  std::uint32_t scan_index_ = 0;
  std::uint64_t next_offset_ = 0;  // where the next scanned segment begins
  Tick other_cpus_traced_until_{};
  std::optional<Segment> previous_;
  const Anchor* stop_before_ = nullptr;  // the AUX record of a stop after `previous_`
  bool needs_window_ = false;            // what place() returns

  std::vector<State> states_, next_states_;  // the winner so far comes first
  std::vector<TrialWalk> trials_, next_trials_;
  std::vector<Transition> transitions_;
  // About the current segment.
  bool compares_flows_ = false;     // there is a choice, so trial walks must hash their flow
  bool versions_differ_ = false;    // at an address that it runs
  bool may_change_inside_ = false;  // the code may be replaced while it runs
  std::optional<Halves> halves_;    // if a trial has shown that it must be cut
  bool may_cut_ = false;
  bool cuts_at_first_switch_ = false;  // all transitions would share the first trial
  bool over_limit_ = false;            // a limit has dropped paths that may be right
};

}  // namespace ptsb::flow
