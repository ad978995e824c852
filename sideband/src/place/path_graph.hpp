// Stores all the paths that the search has tried, and picks the attributions from them. The
// cheapest path wins. A segment is in doubt if a path that is about as cheap gives it another
// thread or other instructions.
#pragma once

#include "place/attribution.hpp"

namespace ptsb::flow {

// Each segment has a column of nodes, one for each state that a path can be in after it. Edges lead
// from one column to the next, and carry the penalty of that choice.
class PathGraph {
 public:
  struct Node {
    Attribution attribution;
    std::uint64_t flow_hash = 0;
  };
  struct Column {
    PlacedSegment placed;  // its attribution names the runner-up, in case that one gets no node
    Doubt candidates_differ_in = Doubt::none;
  };

  // Empties the graph. Its paths then start in states with these costs.
  void restart(std::span<const Cost> costs);
  void add_column(const Column& column);
  // The winner ends in the first node of the last column.
  void add_node(const Node& node) { nodes_.push_back({node}); }
  // `from` counts within the column before the last, and `to` within the last. Unless `may_win`,
  // the edge can raise doubt but cannot be on the winning path.
  void add_edge(std::uint32_t from, std::uint32_t to, Penalty penalty, bool may_win);
  // Notes the rule by which a transition from this node was pruned. The first call for a node
  // counts.
  void add_dead_end(std::uint32_t from, Rule rule);
  // A limit was reached, so the last column may lack the right node.
  void mark_column_incomplete();
  [[nodiscard]] std::size_t size() const { return edges_.size(); }

  // Appends a placed segment for each column. Returns whether searching more trace around them
  // might change the result.
  bool decide(std::vector<PlacedSegment>& segments);

 private:
  using Sum = std::int64_t;
  static constexpr Sum unreachable = 1LL << 60, dead_end = unreachable / 2;

  struct ScoredNode : Node {
    // The costs of the cheapest path up to and including this node, and from it to the end.
    Sum before = unreachable, after = 0;
    std::uint32_t previous = 0;  // the node before it on that path
    Penalty penalty;             // of the edge from `previous`
    // The nearest rule before and after this node that cost that path much, to explain why it lost.
    Rule rule_before = Rule::tie, rule_after = Rule::tie;
  };
  struct Edge {
    std::uint32_t from, to;
    Penalty penalty;
  };

  void add_costs_after();
  [[nodiscard]] std::span<const ScoredNode> nodes_of(std::size_t column) const;
  bool compare_with_others(const ScoredNode& winner, Sum best, std::size_t column,
                           Attribution& result) const;
  void spread_contradictions(std::span<const ScoredNode* const> winners,
                             std::span<PlacedSegment> segments) const;

  std::vector<Column> columns_;
  // Where in `nodes_` the starting states begin, and then each column.
  std::vector<std::uint32_t> column_starts_;
  std::vector<ScoredNode> nodes_;
  std::vector<Edge> edges_;  // in the order of their columns
};

}  // namespace ptsb::flow
