#include "place/search.hpp"

#include <algorithm>
#include <bitset>
#include <functional>
#include <tuple>

namespace ptsb::flow {
namespace {

// A path that costs this much more than the best is dropped. Less is enough against a path with the
// same thread and code, since the two differ only in where other threads stopped.
constexpr Cost prune_margin = 4 * cost::unlikely;
constexpr Cost prune_margin_when_alike = cost::unlikely + cost::margin;

constexpr std::size_t most_states = 96;
// Of the states with the same thread and code, those past the first few are merged.
constexpr std::size_t most_alike = 8, most_merged = 2;
constexpr std::size_t most_trials = 128;
constexpr std::size_t most_transitions = 1 << 14;
constexpr std::size_t most_edges = 1 << 17;
constexpr unsigned most_cut_depth = 64;  // how often the halves of a segment are cut again
// Each cut copies the packets, so after this many the rest is cut at its middle switch.
constexpr unsigned most_first_switches = 8;

// For recordings without switch records: the tick up to which other CPUs have trace. Each stop of
// the trace writes an AUX record, so a CPU has none after its last one.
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
                   std::uint32_t first, std::uint32_t last, bool threads_compete,
                   Placement& placement) {
  walker_.track_callers(threads_compete);
  scan_ = &scan;
  placement_ = &placement;
  needs_window_ = false;
  other_cpus_traced_until_ = last_trace_elsewhere(timeline_, traces_, trace);
  restart({});
  const auto& segments = scan.segments;
  for (scan_index_ = first;
       scan_index_ < segments.size() &&
       (scan_index_ <= last || states_.size() > 1 || states_[0].path.ran_unordered_code);
       ++scan_index_) {
    const Segment* next = scan_index_ + 1 < segments.size() ? &segments[scan_index_ + 1] : nullptr;
    next_offset_ = next == nullptr    ? scan_end
                   : next->after_loss ? segments[scan_index_].end_offset
                                      : next->offset;
    add(segments[scan_index_], 0);
  }
  decide();
  return needs_window_;
}

void Search::restart(const WalkState& at) {
  trials_.assign(1, {.after = at});
  states_.assign(1, {});
  previous_.reset();
  stop_before_ = nullptr;
  graph_.restart(std::array{Cost{0}});
}

void Search::decide() {
  needs_window_ = graph_.decide(placement_->segments) || needs_window_;
  std::vector<Cost> costs;
  costs.reserve(states_.size());
  for (const State& state : states_) costs.push_back(state.cost);
  graph_.restart(costs);
}

// Extends all paths by one segment, or by its two halves if it has to be cut.
void Search::add(const Segment& segment, unsigned depth) {
  const Candidates& found = finder_.find(segment);
  const SegmentContext context{timeline_,
                               config_,
                               previous_ ? &*previous_ : nullptr,
                               segment,
                               other_cpus_traced_until_,
                               stop_before_,
                               finder_.stop_after(segment, next_offset_)};
  compares_flows_ = states_.size() > 1 || found.all.size() > 1 || found.spans_switch;
  may_cut_ = depth < most_cut_depth && found.common.rule != Rule::too_many;
  cuts_at_first_switch_ = may_cut_ && depth < most_first_switches && found.spans_switch &&
                          !found.spans_exec && states_.size() == 1 &&
                          !timeline_.kernel.replaces_code(found.all[0].versions[kernel_layer]);
  find_transitions(context, found);
  if (const auto halves = may_cut_ ? cut(segment, found) : std::nullopt) {
    add(halves->first, depth + 1);
    return add(halves->second, depth + 1);
  }
  may_cut_ = false;
  if (versions_differ_ && !std::exchange(compares_flows_, true)) find_transitions(context, found);
  take_transitions(segment, found);
  previous_ = segment;
  stop_before_ = context.stop_after;

  if (over_limit_ || found.common.rule == Rule::too_many) {
    // The true path may have been dropped, so nothing that the others know can be trusted.
    decide();
    WalkState at = trials_[states_[0].trial].after;
    at.stack.clear();
    at.stack_is_complete = false;
    restart(at);
  } else if (graph_.size() > most_edges) {
    decide();
  }
}

void Search::find_transitions(const SegmentContext& context, const Candidates& found) {
  next_trials_.clear();
  transitions_.clear();
  versions_differ_ = may_change_inside_ = over_limit_ = false;
  for (std::uint32_t from = 0; from < states_.size(); ++from) {
    const Path& path = states_[from].path;
    // The switch order rules out the slices before the path's own, unless there is no other.
    auto candidate = std::partition_point(found.all.begin(), found.all.end() - 1,
                                          [&](const Candidate& c) { return c.slice < path.slice; });
    // Flow that continues from the segment before can cross at most one switch and an exec.
    const bool unbroken = context.config.traces_kernel &&
                          context.segment.start_kind == Segment::Start::continues &&
                          !path.hides_switches && !context.timeline.lacks_switches &&
                          !context.timeline.is_callers_own && candidate->slice != nullptr;
    const Slice* nearest = candidate->slice;
    for (; candidate != found.all.end() && !(unbroken && candidate->slice - nearest > 2);
         ++candidate) {
      if (candidate->equivalent_slice != nullptr && candidate->equivalent_slice >= path.slice)
        continue;
      Transition transition{.from = from, .candidate = &*candidate, .merged = states_[from].merged};
      transition.versions = versions_left(context, path, *candidate, transition.penalty);
      add_transitions(context, transition);
      if (halves_) return;
    }
  }
  sort_transitions();
}

// Sorts by cost, with the transitions from merged states after all others.
void Search::sort_transitions() {
  const auto sort = [&] {
    std::stable_sort(transitions_.begin(), transitions_.end(),
                     [](const Transition& a, const Transition& b) {
                       return std::tie(a.merged, a.cost) < std::tie(b.merged, b.cost);
                     });
  };
  sort();
  const auto merged =
      std::find_if(transitions_.begin(), transitions_.end(), std::mem_fn(&Transition::merged));
  if (merged != transitions_.end() &&
      (merged == transitions_.begin() || merged->cost + prune_margin < transitions_[0].cost)) {
    // Only merged states can still be right, so they have to be allowed to win.
    for (Transition& transition : transitions_) transition.merged = false;
    return sort();
  }
  // A merged path has forgotten much, and so is charged less. Keep it from getting ahead of the
  // best.
  for (Transition& transition : std::span(merged, transitions_.end())) {
    transition.penalty.cost += std::max(0, transitions_[0].cost - transition.cost);
    transition.cost = std::max(transition.cost, transitions_[0].cost);
  }
}

// Walks the newest of the transition's versions. That stands for all versions with the same code at
// the addresses that ran. The older ones get a transition of their own.
void Search::add_transitions(const SegmentContext& context, Transition transition) {
  if (next_trials_.size() >= most_trials || transitions_.size() >= most_transitions) {
    over_limit_ = true;
    return;
  }
  const State& from = states_[transition.from];
  const Candidate& candidate = *transition.candidate;
  CodeView code{candidate.program, &timeline_.kernel};
  for (const Layer layer : all_layers) code.versions[layer] = transition.versions[layer].newest;
  transition.trial = trial_of(context.segment, from, code.for_privilege(context.segment.kernel));
  if (halves_) return;

  const VersionDependence dependence = next_trials_[transition.trial].dependence;
  ByLayer<std::optional<Transition>> older;
  for (const Layer layer : all_layers) {
    if (dependence.replaced[layer] <= transition.versions[layer].oldest) continue;
    older[layer] = transition;
    older[layer]->versions[layer].newest = dependence.replaced[layer] - 1;
    transition.versions[layer].oldest = dependence.replaced[layer];
    versions_differ_ = true;
    const std::uint32_t serial = candidate.thread != nullptr ? candidate.thread->thread.serial : 0;
    if (code.history(layer)->is_replaced_only_by(serial) || std::exchange(may_change_inside_, true))
      continue;
    // No further trial could keep the segment whole.
    if (may_cut_ && (halves_ = cut_in_half(*scan_, context.segment))) return;
  }
  transition.versions[jit_layer].oldest =
      std::max(transition.versions[jit_layer].oldest, dependence.loaded);
  apply_rules(context, from.path, candidate, next_trials_[transition.trial], transition.penalty);
  transition.cost = from.cost + transition.penalty.cost;
  transitions_.push_back(transition);
  for (const std::optional<Transition>& rest : older) {
    if (rest && !halves_) add_transitions(context, *rest);
  }
}

// Transitions that walk the same code from the same state share one trial walk.
std::size_t Search::trial_of(const Segment& segment, const State& from, const CodeView& code) {
  const TrialWalk& before = trials_[from.trial];
  const std::uint64_t start = segment.after_psb ? 0 : before.end_hash;
  const auto same = std::find_if(next_trials_.begin(), next_trials_.end(), [&](const TrialWalk& t) {
    return t.start_hash == start && t.code == code;
  });
  if (same != next_trials_.end()) return static_cast<std::size_t>(same - next_trials_.begin());
  // Most segments get one trial, whose flow is then compared with none.
  if (compares_flows_ && next_trials_.size() == 1)
    next_trials_[0].flow_hash = walker_.hash_last_flow();
  TrialWalk& trial = next_trials_.emplace_back();
  trial.code = code;
  trial.start_hash = start;
  TrialWalker::Options options{segment.kernel ? finder_.switch_address() : std::nullopt,
                               compares_flows_, compares_flows_ && next_trials_.size() > 1};
  options.stops_at_switch = std::exchange(cuts_at_first_switch_, false) && options.switch_address;
  if (const auto position = walker_.walk(*scan_, segment, before.after, options, trial)) {
    halves_ = cut_at(*scan_, segment, *position, *options.switch_address, placement_->packets);
    options.stops_at_switch = false;
    if (!halves_) walker_.walk(*scan_, segment, before.after, options, trial);
  }
  if (options.is_hashed) trial.flow_hash = walker_.hash_last_flow();
  return next_trials_.size() - 1;
}

std::optional<Halves> Search::cut(const Segment& segment, const Candidates& found) {
  if (halves_) return std::exchange(halves_, {});
  const Transition& best = transitions_[0];
  const TrialWalk& trial = next_trials_[best.trial];
  const bool thread_changes_unseen =
      found.spans_exec || (found.spans_switch && trial.hides_switches);
  if (trial.dependence.unordered || thread_changes_unseen) {
    if (auto halves = cut_in_half(*scan_, segment)) return halves;
  }
  if (trial.later_switch)
    return cut_before_run(segment, *trial.later_switch, *finder_.switch_address());
  return versions_differ_ ? cut_where_flows_differ(segment) : std::nullopt;
}

const WalkState& Search::start_of(const Transition& transition) const {
  return trials_[states_[transition.from].trial].after;
}

std::optional<Halves> Search::cut_before_run(const Segment& segment, WalkStop run,
                                             Address address) {
  const Transition& best = transitions_[0];
  return cut_at(
      *scan_, segment,
      walker_.position_before(run, segment, start_of(best), next_trials_[best.trial].code), address,
      placement_->packets);
}

// Cuts where the versions first run different instructions, so that the flow before is not in
// doubt.
std::optional<Halves> Search::cut_where_flows_differ(const Segment& segment) {
  const Transition& best = transitions_[0];
  const auto runs_of = [&](const Transition& transition) {
    return walker_.runs_of(*scan_, segment, start_of(transition),
                           next_trials_[transition.trial].code);
  };
  const auto is_same = [](const Run& a, const Run& b) {
    return a.address == b.address && std::ranges::equal(std::span(a.block->bytes, a.block->size),
                                                        std::span(b.block->bytes, b.block->size));
  };
  // The runs that all versions share. Of the last one, only the start address is shared.
  std::optional<std::vector<Run>> shared;
  std::bitset<most_trials> compared;
  for (const Transition& transition : transitions_) {
    if (transition.cost >= best.cost + prune_margin || compared[transition.trial] ||
        next_trials_[transition.trial].flow_hash == next_trials_[best.trial].flow_hash) {
      continue;
    }
    compared.set(transition.trial);
    if (!shared) {
      const auto runs = runs_of(best);
      shared.emplace(runs.begin(), runs.end());
    }
    const auto theirs = runs_of(transition);
    const auto [our, their] = std::ranges::mismatch(*shared, theirs, is_same);
    const bool starts_alike =
        our != shared->end() && their != theirs.end() && our->address == their->address;
    shared->erase(starts_alike ? our + 1 : our, shared->end());
  }
  if (!shared || shared->size() < 2) return {};
  return cut_before_run(segment, {shared->size() - 1}, shared->back().address);
}

PathGraph::Column Search::column_for(const Segment& segment, const Candidates& found) const {
  PathGraph::Column column{{segment, scan_index_}};
  const Transition& best = transitions_[0];
  const auto is_other_thread = [&](const Candidate& c) {
    return c.thread != best.candidate->thread;
  };
  const auto other = std::find_if(found.all.begin(), found.all.end(), is_other_thread);
  if (other != found.all.end()) {
    column.candidates_differ_in = Doubt::thread;
    const auto nearest = std::find_if(
        transitions_.begin(), transitions_.end(),
        [&](const Transition& transition) { return is_other_thread(*transition.candidate); });
    Attribution& dropped = column.placed.attribution;
    dropped.runner_up = nearest != transitions_.end() ? nearest->candidate->thread : other->thread;
    dropped.rule = nearest != transitions_.end() ? nearest->penalty.rule : Rule::switch_order;
  } else if (versions_differ_ || found.all.front().program != found.all.back().program) {
    column.candidates_differ_in = Doubt::code;
  }
  return column;
}

Attribution Search::attribute(const Transition& transition, const Path& path,
                              const Candidates& found) const {
  const TrialWalk& trial = next_trials_[transition.trial];
  Attribution attribution = finder_.attribute(*transition.candidate, transition.versions);
  if (path.ran_unordered_code) {
    attribution.put_in_doubt(Doubt::code, Rule::lost_records);
  }
  // A segment that could not be cut at its switch, or whose switch cannot be seen, may hold the
  // flow of two threads.
  const bool is_followed = !trial.lacks_code && !trial.unmapped;
  if (trial.later_switch || found.spans_exec ||
      (found.spans_switch && !finder_.switch_address() && is_followed)) {
    attribution.put_in_doubt(Doubt::thread, Rule::tie);
  }
  return attribution;
}

// Returns the equal state among those after the segment, or adds this one, or merges it into one.
// Null if it is dropped.
Search::State* Search::state_for(State next) {
  std::size_t unmerged = 0, merged = 0;
  State* last_merged = nullptr;
  for (State& state : next_states_) {
    if (state.candidate != next.candidate || state.trial != next.trial) continue;
    if (state.path == next.path) return &state;
    if (!state.merged && next.cost >= state.cost + prune_margin_when_alike) return nullptr;
    ++(state.merged ? merged : unmerged);
    if (state.merged) last_merged = &state;
  }
  next.merged = next.merged || unmerged == most_alike;
  if (next.merged && merged == most_merged) {
    last_merged->path.merge(next.path);
    return last_merged;
  }
  if (next_states_.size() < most_states) return &next_states_.emplace_back(std::move(next));
  over_limit_ = over_limit_ || next.cost < cost::margin;
  return nullptr;
}

// Makes the next states from the transitions, and records both in the path graph.
void Search::take_transitions(const Segment& segment, const Candidates& found) {
  graph_.add_column(column_for(segment, found));
  const Cost cheapest = transitions_[0].cost;
  next_states_.clear();
  for (const Transition& transition : transitions_) {
    if (transition.cost >= cheapest + prune_margin) {
      graph_.add_dead_end(transition.from, transition.penalty.rule);
      continue;
    }
    const TrialWalk& trial = next_trials_[transition.trial];
    State next{states_[transition.from].path, transition.cost - cheapest, transition.trial,
               transition.candidate, transition.merged};
    next.path.add(segment, *transition.candidate, transition.versions, trial);
    const std::size_t known = next_states_.size();
    State* state = state_for(std::move(next));
    if (state == nullptr) continue;
    if (next_states_.size() != known)
      graph_.add_node({attribute(transition, state->path, found), trial.flow_hash});
    const bool may_win = state->merged || !transition.merged;
    if (may_win) state->cost = std::min(state->cost, transition.cost - cheapest);
    graph_.add_edge(transition.from, static_cast<std::uint32_t>(state - next_states_.data()),
                    transition.penalty, may_win);
  }
  if (over_limit_) graph_.mark_column_incomplete();
  std::swap(states_, next_states_);
  std::swap(trials_, next_trials_);
}

}  // namespace ptsb::flow
