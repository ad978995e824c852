#include "place/path_graph.hpp"

#include <algorithm>

#include "place/candidates.hpp"

namespace ptsb::flow {
namespace {

// Two slices of one thread count as different if it ran on another CPU between them, since the
// choice then changes the order of its flow.
bool is_other_thread(const Attribution& one, const Attribution& other) {
  if (one.thread != other.thread) return true;
  return one.thread != nullptr && one.slice != other.slice &&
         !stayed_on_cpu(*std::min(one.slice, other.slice), *std::max(one.slice, other.slice));
}

}  // namespace

void PathGraph::restart(std::span<const Cost> costs) {
  columns_.clear();
  edges_.clear();
  nodes_.assign(costs.size(), {});
  for (std::size_t i = 0; i < costs.size(); ++i) nodes_[i].before = costs[i];
  column_starts_.assign(1, 0);
}

void PathGraph::add_column(const Column& column) {
  columns_.push_back(column);
  column_starts_.push_back(static_cast<std::uint32_t>(nodes_.size()));
}

void PathGraph::mark_column_incomplete() {
  Column& column = columns_.back();
  column.placed.attribution.put_in_doubt(
      column.candidates_differ_in == Doubt::code ? Doubt::code : Doubt::thread, Rule::too_many);
  // Any path may have gone on through a missing node.
  for (std::uint32_t from = column_starts_.end()[-2]; from != column_starts_.back(); ++from) {
    edges_.push_back({from, column_starts_.back(), {}});
  }
}

void PathGraph::add_edge(std::uint32_t from, std::uint32_t to, Penalty penalty, bool may_win) {
  const Edge& edge = edges_.emplace_back(
      Edge{column_starts_.end()[-2] + from, column_starts_.back() + to, penalty});
  ScoredNode& node = nodes_[edge.to];
  const ScoredNode& previous = nodes_[edge.from];
  if (!may_win || previous.before + penalty.cost >= node.before) return;
  node.before = previous.before + penalty.cost;
  node.previous = edge.from;
  node.penalty = penalty;
  node.rule_before = penalty.cost >= cost::unknown_start ? penalty.rule : previous.rule_before;
}

void PathGraph::add_dead_end(std::uint32_t from, Rule rule) {
  Rule& kept = nodes_[column_starts_.end()[-2] + from].rule_after;
  if (kept == Rule::tie) kept = rule;
}

void PathGraph::add_costs_after() {
  for (ScoredNode& node : std::span(nodes_).first(column_starts_.back())) {
    node.after = node.rule_after != Rule::tie ? dead_end : unreachable;
  }
  for (auto edge = edges_.rbegin(); edge != edges_.rend(); ++edge) {
    ScoredNode& from = nodes_[edge->from];
    const ScoredNode& to = nodes_[edge->to];
    if (edge->penalty.cost + to.after >= from.after) continue;
    from.after = edge->penalty.cost + to.after;
    const bool costs_much = edge->penalty.cost >= cost::unknown_start && to.after < dead_end;
    from.rule_after = costs_much ? edge->penalty.rule : to.rule_after;
  }
}

std::span<const PathGraph::ScoredNode> PathGraph::nodes_of(std::size_t column) const {
  const std::size_t end =
      column + 2 < column_starts_.size() ? column_starts_[column + 2] : nodes_.size();
  return std::span(nodes_).first(end).subspan(column_starts_[column + 1]);
}

// Sets the doubt, the rule and the runner-up in `result` by comparing the winner with the other
// nodes of its column. Returns whether one that is about as cheap has another program or other
// mappings, even if it runs the same addresses.
bool PathGraph::compare_with_others(const ScoredNode& winner, Sum best, std::size_t column,
                                    Attribution& result) const {
  const ScoredNode* nearest = nullptr;
  bool other_files = false, other_thread = false;
  const auto behind = [&](const ScoredNode& node) { return node.before + node.after - best; };
  for (const ScoredNode& other : nodes_of(column)) {
    const CodeView &ours = winner.attribution.code, &theirs = other.attribution.code;
    const bool is_close = behind(other) < cost::margin;
    const bool by_thread = is_other_thread(other.attribution, winner.attribution);
    if (is_close) result.put_in_doubt(other.attribution.doubt, other.attribution.rule);
    other_files =
        other_files || (is_close && (ours.program != theirs.program ||
                                     ours.versions[mapped_layer] != theirs.versions[mapped_layer]));
    if (!by_thread && other.flow_hash == winner.flow_hash) continue;
    if (by_thread && is_close && !std::exchange(other_thread, true)) nearest = &other;
    if (nearest == nullptr || (!other_thread && behind(other) < behind(*nearest))) nearest = &other;
  }
  if (nearest == nullptr) return other_files;
  result.runner_up =
      nearest->attribution.thread != result.thread ? nearest->attribution.thread : nullptr;
  if (behind(*nearest) < cost::margin) {
    result.put_in_doubt(other_thread ? Doubt::thread : Doubt::code, Rule::tie);
  } else if (result.doubt == Doubt::none) {
    const bool fails_later = nearest->after - winner.after > nearest->before - winner.before;
    result.rule = fails_later ? nearest->rule_after : nearest->rule_before;
    if (result.rule == Rule::resumption && winner.penalty.rule == Rule::child_start) {
      result.rule = Rule::child_start;
    }
    if (result.rule == Rule::tie) result.rule = Rule::switch_order;
  }
  return other_files;
}

// Where even the best path breaks a rule, winning proves nothing. So the segments on both sides are
// put in doubt, up to the nearest that had no choice.
void PathGraph::spread_contradictions(std::span<const ScoredNode* const> winners,
                                      std::span<PlacedSegment> segments) const {
  constexpr std::size_t reach = 256;
  const auto doubt = [&](std::size_t column) {
    segments[column].attribution.put_in_doubt(columns_[column].candidates_differ_in,
                                              Rule::contradiction);
    return columns_[column].candidates_differ_in != Doubt::none;
  };
  std::size_t spread_until = 0;
  const Slice* unrecorded_in = nullptr;  // a slice with a switch that has no record
  for (std::size_t column = 0; column < winners.size(); ++column) {
    const ScoredNode& winner = *winners[column];
    if (winner.penalty.cost >= cost::impossible) {
      const std::size_t first = std::max(spread_until, column - std::min(column, reach));
      for (std::size_t back = column; back > first && doubt(back - 1);) --back;
      spread_until = column + reach;
      if (winner.penalty.rule == Rule::switch_to) unrecorded_in = winner.attribution.slice;
    }
    if (column < spread_until && !doubt(column) && winner.penalty.cost < cost::impossible) {
      spread_until = column;
    }
    if (unrecorded_in != nullptr && unrecorded_in == winner.attribution.slice &&
        unrecorded_in->thread != nullptr) {
      segments[column].attribution.put_in_doubt(Doubt::thread, Rule::contradiction);
    }
  }
}

bool PathGraph::decide(std::vector<PlacedSegment>& segments) {
  if (columns_.empty()) return false;
  add_costs_after();
  std::vector<const ScoredNode*> winners(columns_.size());
  winners.back() = nodes_of(columns_.size() - 1).data();
  for (std::size_t column = columns_.size() - 1; column > 0; --column) {
    winners[column - 1] = &nodes_[winners[column]->previous];
  }

  bool needs_window = false;
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    PlacedSegment& placed = segments.emplace_back(columns_[column].placed);
    const Attribution dropped = std::exchange(placed.attribution, winners[column]->attribution);
    Attribution& result = placed.attribution;
    result.put_in_doubt(dropped.doubt, dropped.rule);
    if (result.doubt == Doubt::none && dropped.runner_up != nullptr) {
      result.rule = dropped.rule;
      result.runner_up = dropped.runner_up != result.thread ? dropped.runner_up : nullptr;
    }
    const bool other_files =
        compare_with_others(*winners[column], winners.back()->before, column, result);
    needs_window =
        needs_window || (result.doubt == Doubt::none ? other_files : result.rule == Rule::tie);
  }
  spread_contradictions(winners, std::span(segments).last(columns_.size()));
  return needs_window;
}

}  // namespace ptsb::flow
