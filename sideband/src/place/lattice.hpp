// The paths through a row of parts, and the verdict on each part.
#pragma once

#include "place/attribution.hpp"

namespace ptsb::flow {

// Each part has a column of nodes, one for each state that paths can be in after it. The cheapest
// path wins. A part is in doubt if a path that is about as cheap gives it another thread or other
// instructions.
class Lattice {
 public:
  struct Node {
    Attribution attribution;
    std::uint64_t flow = 0;
  };
  struct Column {
    Part part;                   // its attribution names the nearest rival that got no node
    Doubt rivals = Doubt::none;  // what its candidates differ in
  };

  // Starts again, from this many states with these costs.
  void restart(std::span<const Cost> costs);
  void add_column(const Column& column);
  // The winner ends in the first node of the last column.
  void add_node(const Node& node) { nodes_.push_back({node}); }
  // `from` and `to` count within their columns. `may_lead`: the winner may take this edge.
  void add_edge(std::uint32_t from, std::uint32_t to, Objection objection, bool may_lead);
  // A step from this node into the last column is hopeless. The cheapest comes first.
  void add_dead_end(std::uint32_t from, Rule rule);
  // The last column lacks nodes that may be right.
  void give_up_column();
  [[nodiscard]] std::size_t size() const { return edges_.size(); }

  // Appends the parts. Whether more trace around them might change a verdict.
  bool decide(std::vector<Part>& parts);

 private:
  using Sum = std::int64_t;
  static constexpr Sum no_way = 1LL << 60, dead_end = no_way / 2;

  struct Scored : Node {
    Sum before = no_way, after = 0;  // of the cheapest path up to and including it, and from it on
    std::uint32_t previous = 0;
    Objection entry;  // against its step on that path
    // The nearest rules on each side that cost those paths much.
    Rule blame_before = Rule::tie, blame_after = Rule::tie;
  };
  struct Edge {
    std::uint32_t from, to;
    Objection objection;
  };

  void add_costs_after();
  [[nodiscard]] std::span<const Scored> nodes_of(std::size_t column) const;
  bool compare_with_rivals(const Scored& winner, Sum best, std::size_t column,
                           Attribution& verdict) const;
  void spread_contradictions(std::span<const Scored* const> winners, std::span<Part> parts) const;

  std::vector<Column> columns_;
  std::vector<std::uint32_t>
      starts_;  // of the nodes before the first column, then of each column's
  std::vector<Scored> nodes_;
  std::vector<Edge> edges_;  // in the order of their columns
};

}  // namespace ptsb::flow
