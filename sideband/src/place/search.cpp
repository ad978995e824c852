#include "place/search.hpp"

#include <algorithm>
#include <bitset>
#include <functional>
#include <tuple>

namespace ptsb::flow {
namespace {

// A path this far behind the best is dropped. With the same thread and code, less is enough: only
// where other threads stopped can still tell them apart.
constexpr Cost hopeless = 4 * cost::unusual;
constexpr Cost hopeless_when_alike = cost::unusual + cost::margin;

constexpr std::size_t most_states = 96;
// Of the states with the same thread and code, those past the first few are merged.
constexpr std::size_t most_alike = 8, most_merged = 2;
constexpr std::size_t most_trials = 128;
constexpr std::size_t most_ways = 1 << 14;
constexpr std::size_t most_edges = 1 << 17;
constexpr unsigned most_cuts = 64;  // within each other

// Each stop of the trace writes an AUX record, so another CPU has no trace after its last one.
Tick last_trace_elsewhere(const Timeline& timeline, std::span<const BufferTrace> traces,
                          const BufferTrace& here) {
  if (!timeline.lacks_switches) return {};
  if (!timeline.per_task) return last_tick;
  Tick last{};
  for (const BufferTrace& trace : traces) {
    const auto& anchors = trace.schedule().anchors;
    if (&trace != &here) last = std::max(last, anchors.empty() ? last_tick : anchors.back().tick);
  }
  return last;
}

}  // namespace

bool Search::place(const BufferTrace& trace, const Scan& scan, std::uint64_t scan_end,
                   std::uint32_t first, std::uint32_t last, Placement& placement) {
  scan_ = &scan;
  placement_ = &placement;
  open_ = false;
  elsewhere_until_ = last_trace_elsewhere(timeline_, traces_, trace);
  restart({});
  const auto& segments = scan.segments;
  for (scanned_ = first; scanned_ < segments.size() && (scanned_ <= last || states_.size() > 1 ||
                                                        states_[0].path.ran_unordered_code);
       ++scanned_) {
    const Segment* next = scanned_ + 1 < segments.size() ? &segments[scanned_ + 1] : nullptr;
    next_offset_ = next == nullptr    ? scan_end
                   : next->after_loss ? segments[scanned_].end_offset
                                      : next->offset;
    add(segments[scanned_], 0);
  }
  decide();
  return open_;
}

void Search::restart(const Position& at) {
  trials_.assign(1, {.after = at});
  states_.assign(1, {});
  previous_.reset();
  stop_before_ = nullptr;
  lattice_.restart(std::array{Cost{0}});
}

void Search::decide() {
  open_ = lattice_.decide(placement_->parts) || open_;
  std::vector<Cost> costs;
  costs.reserve(states_.size());
  for (const State& state : states_) costs.push_back(state.cost);
  lattice_.restart(costs);
}

void Search::add(const Segment& segment, unsigned depth) {
  const Candidates& found = finder_.find(segment);
  const Setting setting{
      timeline_,        config_,      previous_ ? &*previous_ : nullptr,        segment,
      elsewhere_until_, stop_before_, finder_.stop_after(segment, next_offset_)};
  compares_flows_ = states_.size() > 1 || found.all.size() > 1 || found.spans_switch;
  find_ways(setting, found);
  if (const auto halves = depth < most_cuts ? cut(segment, found) : std::nullopt) {
    add(halves->first, depth + 1);
    return add(halves->second, depth + 1);
  }
  if (has_rival_versions_ && !std::exchange(compares_flows_, true)) find_ways(setting, found);
  take_ways(segment, found);
  previous_ = segment;
  stop_before_ = setting.stop_after;

  if (overwhelmed_ || found.open.rule == Rule::too_many) {
    // The true path may have been dropped, so nothing that the others know can be trusted.
    decide();
    Position at = trials_[states_[0].trial].after;
    at.stack.clear();
    at.stack_is_whole = false;
    restart(at);
  } else if (lattice_.size() > most_edges) {
    decide();
  }
}

void Search::find_ways(const Setting& setting, const Candidates& found) {
  next_trials_.clear();
  ways_.clear();
  has_rival_versions_ = may_change_inside_ = overwhelmed_ = false;
  for (std::uint32_t from = 0; from < states_.size(); ++from) {
    const Path& path = states_[from].path;
    // The switch order rules out the slices before the path's own, unless there is no other.
    auto candidate = std::partition_point(found.all.begin(), found.all.end() - 1,
                                          [&](const Candidate& c) { return c.slice < path.slice; });
    // Unbroken flow goes no further than one switch, or an exec after it.
    const bool unbroken =
        setting.config.traces_kernel && setting.segment.entry == Segment::Entry::flows_on &&
        !path.hides_switches && !setting.timeline.lacks_switches && candidate->slice != nullptr;
    const Slice* nearest = candidate->slice;
    for (; candidate != found.all.end() && !(unbroken && candidate->slice - nearest > 2);
         ++candidate) {
      if (candidate->twin != nullptr && candidate->twin >= path.slice) continue;
      Way way{.from = from, .candidate = &*candidate, .merged = states_[from].merged};
      way.versions = versions_left(setting, path, *candidate, way.objection);
      add_ways(setting, way);
    }
  }
  rank_ways();
}

// Puts the ways of single paths first, each kind by its cost.
void Search::rank_ways() {
  const auto sort = [&] {
    std::stable_sort(ways_.begin(), ways_.end(), [](const Way& a, const Way& b) {
      return std::tie(a.merged, a.cost) < std::tie(b.merged, b.cost);
    });
  };
  sort();
  const auto merged = std::find_if(ways_.begin(), ways_.end(), std::mem_fn(&Way::merged));
  if (merged != ways_.end() &&
      (merged == ways_.begin() || merged->cost + hopeless < ways_[0].cost)) {
    // No single path is left that can be right.
    for (Way& way : ways_) way.merged = false;
    return sort();
  }
  // Having forgotten much, a merged path would otherwise get ever further ahead.
  for (Way& way : std::span(merged, ways_.end())) {
    way.objection.cost += std::max(0, ways_[0].cost - way.cost);
    way.cost = std::max(way.cost, ways_[0].cost);
  }
}

// Walks the newest of the versions. That answers for all versions with the same code at the
// addresses that ran, and the older ones get a walk of their own.
void Search::add_ways(const Setting& setting, Way way) {
  if (next_trials_.size() >= most_trials || ways_.size() >= most_ways) {
    overwhelmed_ = true;
    return;
  }
  const State& from = states_[way.from];
  const Candidate& candidate = *way.candidate;
  CodeView code{candidate.program, &timeline_.kernel};
  for (const Layer layer : all_layers) code.versions[layer] = way.versions[layer].newest;
  way.trial = trial_of(setting.segment, from, code.part(setting.segment.kernel));

  const Reliance reliance = next_trials_[way.trial].reliance;
  ByLayer<std::optional<Way>> older;
  for (const Layer layer : all_layers) {
    if (reliance.replaced[layer] <= way.versions[layer].oldest) continue;
    older[layer] = way;
    older[layer]->versions[layer].newest = reliance.replaced[layer] - 1;
    way.versions[layer].oldest = reliance.replaced[layer];
    has_rival_versions_ = true;
    const std::uint32_t serial = candidate.thread != nullptr ? candidate.thread->thread.serial : 0;
    may_change_inside_ = may_change_inside_ || !code.history(layer)->is_replaced_only_by(serial);
  }
  way.versions[jit_layer].oldest = std::max(way.versions[jit_layer].oldest, reliance.loaded);
  judge(setting, from.path, candidate, next_trials_[way.trial], way.objection);
  way.cost = from.cost + way.objection.cost;
  ways_.push_back(way);
  for (const std::optional<Way>& rest : older) {
    if (rest) add_ways(setting, *rest);
  }
}

std::size_t Search::trial_of(const Segment& segment, const State& from, const CodeView& code) {
  const Trial& before = trials_[from.trial];
  const std::uint64_t start = segment.synced ? 0 : before.end;
  const auto same = std::find_if(next_trials_.begin(), next_trials_.end(), [&](const Trial& t) {
    return t.start == start && t.code == code;
  });
  if (same != next_trials_.end()) return static_cast<std::size_t>(same - next_trials_.begin());
  Trial& trial =
      next_trials_.emplace_back(Trial{.code = code, .after = before.after, .start = start});
  walker_.walk(*scan_, segment, segment.kernel ? finder_.switch_address() : std::nullopt,
               compares_flows_, trial);
  return next_trials_.size() - 1;
}

std::optional<Halves> Search::cut(const Segment& segment, const Candidates& found) {
  if (found.open.rule == Rule::too_many) return {};
  const Way& best = ways_[0];
  const Trial& trial = next_trials_[best.trial];
  const bool thread_changes_unseen =
      found.spans_exec || (found.spans_switch && trial.hides_switches);
  if (may_change_inside_ || trial.reliance.unordered || thread_changes_unseen) {
    if (auto halves = cut_in_half(*scan_, segment)) return halves;
  }
  if (trial.later_switch)
    return cut_before_run(segment, *trial.later_switch, *finder_.switch_address());
  return has_rival_versions_ ? cut_where_flows_part(segment) : std::nullopt;
}

const Position& Search::start_of(const Way& way) const {
  return trials_[states_[way.from].trial].after;
}

std::optional<Halves> Search::cut_before_run(const Segment& segment, std::size_t run,
                                             Address address) {
  const Way& best = ways_[0];
  return cut_at(
      *scan_, segment,
      walker_.progress_before(run, segment, start_of(best), next_trials_[best.trial].code), address,
      placement_->packets);
}

// What all versions agree on need not share their doubt.
std::optional<Halves> Search::cut_where_flows_part(const Segment& segment) {
  const Way& best = ways_[0];
  const auto runs_of = [&](const Way& way) {
    return walker_.runs_of(*scan_, segment, start_of(way), next_trials_[way.trial].code);
  };
  const auto is_same = [](const Run& a, const Run& b) {
    return a.address == b.address &&
           std::ranges::equal(std::span(a.block->lengths, a.block->count),
                              std::span(b.block->lengths, b.block->count));
  };
  std::optional<std::vector<Run>> shared;  // all but the last are the same, and it starts alike
  std::bitset<most_trials> compared;
  for (const Way& way : ways_) {
    if (way.cost >= best.cost + hopeless || compared[way.trial] ||
        next_trials_[way.trial].flow == next_trials_[best.trial].flow) {
      continue;
    }
    compared.set(way.trial);
    if (!shared) {
      const auto runs = runs_of(best);
      shared.emplace(runs.begin(), runs.end());
    }
    const auto theirs = runs_of(way);
    const auto [our, their] = std::ranges::mismatch(*shared, theirs, is_same);
    const bool starts_alike =
        our != shared->end() && their != theirs.end() && our->address == their->address;
    shared->erase(starts_alike ? our + 1 : our, shared->end());
  }
  if (!shared || shared->size() < 2) return {};
  return cut_before_run(segment, shared->size() - 1, shared->back().address);
}

Lattice::Column Search::column_for(const Segment& segment, const Candidates& found) const {
  Lattice::Column column{{segment, scanned_}};
  const Way& best = ways_[0];
  const auto is_other_thread = [&](const Candidate& c) {
    return c.thread != best.candidate->thread;
  };
  const auto other = std::find_if(found.all.begin(), found.all.end(), is_other_thread);
  if (other != found.all.end()) {
    column.rivals = Doubt::thread;
    const auto nearest = std::find_if(ways_.begin(), ways_.end(), [&](const Way& way) {
      return is_other_thread(*way.candidate);
    });
    Attribution& rival = column.part.attribution;
    rival.rival = nearest != ways_.end() ? nearest->candidate->thread : other->thread;
    rival.rule = nearest != ways_.end() ? nearest->objection.rule : Rule::switch_order;
  } else if (has_rival_versions_ || found.all.front().program != found.all.back().program) {
    column.rivals = Doubt::code;
  }
  return column;
}

Attribution Search::attribute(const Way& way, const Path& path, const Candidates& found) const {
  const Trial& trial = next_trials_[way.trial];
  Attribution attribution = finder_.attribute(*way.candidate, way.versions);
  if (path.ran_unordered_code) {
    attribution.put_in_doubt(Doubt::code, Rule::lost_records);
  }
  // Code that was followed past a switch, or with no way to see one, is not all one thread's.
  const bool is_followed = !trial.lacks_code && !trial.unmapped;
  if (trial.later_switch || found.spans_exec ||
      (found.spans_switch && !finder_.switch_address() && is_followed)) {
    attribution.put_in_doubt(Doubt::thread, Rule::tie);
  }
  return attribution;
}

// Finds the state among those after the segment, adds it, or merges it into one. Null if it is
// dropped.
Search::State* Search::state_for(State next) {
  std::size_t singles = 0, merged = 0;
  State* last_merged = nullptr;
  for (State& state : next_states_) {
    if (state.candidate != next.candidate || state.trial != next.trial) continue;
    if (state.path == next.path) return &state;
    if (!state.merged && next.cost >= state.cost + hopeless_when_alike) return nullptr;
    ++(state.merged ? merged : singles);
    if (state.merged) last_merged = &state;
  }
  next.merged = next.merged || singles == most_alike;
  if (next.merged && merged == most_merged) {
    last_merged->path.merge(next.path);
    return last_merged;
  }
  if (next_states_.size() < most_states) return &next_states_.emplace_back(std::move(next));
  overwhelmed_ = overwhelmed_ || next.cost < cost::margin;
  return nullptr;
}

void Search::take_ways(const Segment& segment, const Candidates& found) {
  lattice_.add_column(column_for(segment, found));
  const Cost cheapest = ways_[0].cost;
  next_states_.clear();
  for (const Way& way : ways_) {
    if (way.cost >= cheapest + hopeless) {
      lattice_.add_dead_end(way.from, way.objection.rule);
      continue;
    }
    const Trial& trial = next_trials_[way.trial];
    State next{states_[way.from].path, way.cost - cheapest, way.trial, way.candidate, way.merged};
    next.path.add(segment, *way.candidate, way.versions, trial);
    const std::size_t known = next_states_.size();
    State* state = state_for(std::move(next));
    if (state == nullptr) continue;
    if (next_states_.size() != known)
      lattice_.add_node({attribute(way, state->path, found), trial.flow});
    const bool may_lead = state->merged || !way.merged;
    if (may_lead) state->cost = std::min(state->cost, way.cost - cheapest);
    lattice_.add_edge(way.from, static_cast<std::uint32_t>(state - next_states_.data()),
                      way.objection, may_lead);
  }
  if (overwhelmed_) lattice_.give_up_column();
  std::swap(states_, next_states_);
  std::swap(trials_, next_trials_);
}

}  // namespace ptsb::flow
