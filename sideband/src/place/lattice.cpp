#include "place/lattice.hpp"

#include <algorithm>

#include "place/candidates.hpp"

namespace ptsb::flow {
namespace {

// Two slices of one thread differ if it ran elsewhere between them, since its order depends on
// that.
bool is_other_thread(const Attribution& one, const Attribution& other) {
  if (one.thread != other.thread) return true;
  return one.thread != nullptr && one.slice != other.slice &&
         !stayed_on_cpu(*std::min(one.slice, other.slice), *std::max(one.slice, other.slice));
}

}  // namespace

void Lattice::restart(std::span<const Cost> costs) {
  columns_.clear();
  edges_.clear();
  nodes_.assign(costs.size(), {});
  for (std::size_t i = 0; i < costs.size(); ++i) nodes_[i].before = costs[i];
  starts_.assign(1, 0);
}

void Lattice::add_column(const Column& column) {
  columns_.push_back(column);
  starts_.push_back(static_cast<std::uint32_t>(nodes_.size()));
}

void Lattice::give_up_column() {
  Column& column = columns_.back();
  column.part.attribution.put_in_doubt(column.rivals == Doubt::code ? Doubt::code : Doubt::thread,
                                       Rule::too_many);
  // Any path may have gone on through a missing node.
  for (std::uint32_t from = starts_.end()[-2]; from != starts_.back(); ++from) {
    edges_.push_back({from, starts_.back(), {}});
  }
}

void Lattice::add_edge(std::uint32_t from, std::uint32_t to, Objection objection, bool may_lead) {
  const Edge& edge =
      edges_.emplace_back(Edge{starts_.end()[-2] + from, starts_.back() + to, objection});
  Scored& node = nodes_[edge.to];
  const Scored& previous = nodes_[edge.from];
  if (!may_lead || previous.before + objection.cost >= node.before) return;
  node.before = previous.before + objection.cost;
  node.previous = edge.from;
  node.entry = objection;
  node.blame_before =
      objection.cost >= cost::unknown_start ? objection.rule : previous.blame_before;
}

void Lattice::add_dead_end(std::uint32_t from, Rule rule) {
  Rule& blame = nodes_[starts_.end()[-2] + from].blame_after;
  if (blame == Rule::tie) blame = rule;
}

void Lattice::add_costs_after() {
  for (Scored& node : std::span(nodes_).first(starts_.back())) {
    node.after = node.blame_after != Rule::tie ? dead_end : no_way;
  }
  for (auto edge = edges_.rbegin(); edge != edges_.rend(); ++edge) {
    Scored& from = nodes_[edge->from];
    const Scored& to = nodes_[edge->to];
    if (edge->objection.cost + to.after >= from.after) continue;
    from.after = edge->objection.cost + to.after;
    const bool is_to_blame = edge->objection.cost >= cost::unknown_start && to.after < dead_end;
    from.blame_after = is_to_blame ? edge->objection.rule : to.blame_after;
  }
}

std::span<const Lattice::Scored> Lattice::nodes_of(std::size_t column) const {
  const std::size_t end = column + 2 < starts_.size() ? starts_[column + 2] : nodes_.size();
  return std::span(nodes_).first(end).subspan(starts_[column + 1]);
}

// Whether a rival is close that differs only in the files of its code.
bool Lattice::compare_with_rivals(const Scored& winner, Sum best, std::size_t column,
                                  Attribution& verdict) const {
  const Scored* nearest = nullptr;
  bool other_files = false, other_thread = false;
  const auto behind = [&](const Scored& node) { return node.before + node.after - best; };
  for (const Scored& rival : nodes_of(column)) {
    const CodeView &ours = winner.attribution.code, &theirs = rival.attribution.code;
    const bool is_close = behind(rival) < cost::margin;
    const bool by_thread = is_other_thread(rival.attribution, winner.attribution);
    if (is_close) verdict.put_in_doubt(rival.attribution.doubt, rival.attribution.rule);
    other_files =
        other_files || (is_close && (ours.program != theirs.program ||
                                     ours.versions[mapped_layer] != theirs.versions[mapped_layer]));
    if (!by_thread && rival.flow == winner.flow) continue;
    if (by_thread && is_close && !std::exchange(other_thread, true)) nearest = &rival;
    if (nearest == nullptr || (!other_thread && behind(rival) < behind(*nearest))) nearest = &rival;
  }
  if (nearest == nullptr) return other_files;
  verdict.rival =
      nearest->attribution.thread != verdict.thread ? nearest->attribution.thread : nullptr;
  if (behind(*nearest) < cost::margin) {
    verdict.put_in_doubt(other_thread ? Doubt::thread : Doubt::code, Rule::tie);
  } else if (verdict.doubt == Doubt::none) {
    const bool fails_later = nearest->after - winner.after > nearest->before - winner.before;
    verdict.rule = fails_later ? nearest->blame_after : nearest->blame_before;
    if (verdict.rule == Rule::resumption && winner.entry.rule == Rule::child_start) {
      verdict.rule = Rule::child_start;
    }
    if (verdict.rule == Rule::tie) verdict.rule = Rule::switch_order;
  }
  return other_files;
}

// Where even the best path breaks a rule, winning proves nothing.
void Lattice::spread_contradictions(std::span<const Scored* const> winners,
                                    std::span<Part> parts) const {
  constexpr std::size_t reach = 256;
  const auto doubt = [&](std::size_t column) {
    parts[column].attribution.put_in_doubt(columns_[column].rivals, Rule::contradiction);
    return columns_[column].rivals != Doubt::none;
  };
  std::size_t spread_until = 0;
  const Slice* unrecorded_in = nullptr;  // a switch was seen in it that has no record
  for (std::size_t column = 0; column < winners.size(); ++column) {
    const Scored& winner = *winners[column];
    if (winner.entry.cost >= cost::impossible) {
      const std::size_t first = std::max(spread_until, column - std::min(column, reach));
      for (std::size_t back = column; back > first && doubt(back - 1);) --back;
      spread_until = column + reach;
      if (winner.entry.rule == Rule::switch_to) unrecorded_in = winner.attribution.slice;
    }
    if (column < spread_until && !doubt(column) && winner.entry.cost < cost::impossible) {
      spread_until = column;
    }
    if (unrecorded_in != nullptr && unrecorded_in == winner.attribution.slice &&
        unrecorded_in->thread != nullptr) {
      parts[column].attribution.put_in_doubt(Doubt::thread, Rule::contradiction);
    }
  }
}

bool Lattice::decide(std::vector<Part>& parts) {
  if (columns_.empty()) return false;
  add_costs_after();
  std::vector<const Scored*> winners(columns_.size());
  winners.back() = nodes_of(columns_.size() - 1).data();
  for (std::size_t column = columns_.size() - 1; column > 0; --column) {
    winners[column - 1] = &nodes_[winners[column]->previous];
  }

  bool open = false;
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    Part& part = parts.emplace_back(columns_[column].part);
    const Attribution dropped = std::exchange(part.attribution, winners[column]->attribution);
    Attribution& verdict = part.attribution;
    verdict.put_in_doubt(dropped.doubt, dropped.rule);
    if (verdict.doubt == Doubt::none && dropped.rival != nullptr) {
      verdict.rule = dropped.rule;
      verdict.rival = dropped.rival != verdict.thread ? dropped.rival : nullptr;
    }
    const bool other_files =
        compare_with_rivals(*winners[column], winners.back()->before, column, verdict);
    open = open || (verdict.doubt == Doubt::none ? other_files : verdict.rule == Rule::tie);
  }
  spread_contradictions(winners, std::span(parts).last(columns_.size()));
  return open;
}

}  // namespace ptsb::flow
