#include "flow/place/contest.hpp"

#include <algorithm>

namespace ptsb::flow {
namespace {

// Code that cannot be found refutes nothing. It only loses ties, until a rival has explained so
// many segments that chance is out of the question.
constexpr std::int64_t unverifiable = 1;
// A thread does not go on where it stopped: a signal handler, or the return from one.
constexpr std::int64_t unusual = 10;
// A rival is ruled out only if it needs this many more coincidences than the winner.
constexpr std::int64_t margin = 3 * unusual;
// A program that unmaps code while a thread is running it would crash.
constexpr std::int64_t reckless = margin;
// The kernel does not work that way. Finite, so that odd sideband still gets the best answer.
constexpr std::int64_t impossible = 1000;
constexpr std::int64_t refuted = 3000;

constexpr std::int64_t no_way = 1LL << 60;

constexpr std::size_t most_states = 96;
constexpr std::uint64_t system_call_size = 2;

std::uint64_t mixed(std::uint64_t hash, std::uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15;
  return hash ^ (hash >> 29);
}

std::uint64_t fingerprint(const Position& at) {
  std::uint64_t hash =
      mixed(mixed(raw(at.address.value_or(Address{})), at.bit_count), at.stack_is_whole);
  for (ReturnStack stack : {at.stack, at.user_stack.value_or(ReturnStack{})}) {
    while (const auto caller = stack.pop()) hash = mixed(hash, raw(*caller));
  }
  return hash;
}

std::size_t count_switches(std::span<const Run> runs, Address switch_address) {
  return static_cast<std::size_t>(std::count_if(
      runs.begin(), runs.end(), [&](const Run& run) { return run.address == switch_address; }));
}

// Whether the runs have more indirect branches than the trace has addresses for.
bool needs_compressed_return(std::span<const Run> runs, const Scan& scan, const Segment& segment) {
  const auto indirect = std::count_if(runs.begin(), runs.end(), [](const Run& run) {
    return run.block->ending >= Ending::indirect_jump;
  });
  const auto targets =
      std::count_if(scan.steps.begin() + segment.first_step, scan.steps.begin() + segment.end_step,
                    [](const Step& step) { return step.kind == Step::Kind::target; });
  return indirect > targets + (segment.exit == Segment::Exit::leaves ? 1 : 0);
}

}  // namespace

Contest::Trial Contest::attempt(const Segment& segment, const Context& context, Position& at) {
  runs_.size = 0;
  const Walked& walked =
      walker_.walk(piece_.scan, segment, context.code_for(segment), Walker::graph, at, runs_);
  Trial trial{.last = runs_.size != 0 ? runs_.from(0).back().address : at.address,
              .next = at.address,
              .user_stop = at.user_stop};
  bool whole = !walked.legs.empty();
  for (const Leg& leg : walked.legs) {
    if (!leg.fault) continue;
    whole = false;
    const GapCause cause = leg.fault->cause;
    trial.flow = mixed(trial.flow, leg.end_run);
    if (cause == GapCause::return_lost) continue;
    const bool absent = cause == GapCause::no_mapping && context.thread() != nullptr;
    trial.cost = std::max(trial.cost, walked.mismatched || absent ? refuted : unverifiable);
  }
  if (!parts_.config.compresses_returns &&
      needs_compressed_return(runs_.from(0), piece_.scan, segment)) {
    trial.cost = refuted;
  }
  for (const Run& run : runs_.from(0)) {
    trial.flow = mixed(trial.flow, raw(run.address));
    for (const std::uint8_t length : std::span(run.block->lengths, run.block->count)) {
      trial.flow = trial.flow * 31 + length;
    }
  }
  if (!segment.kernel) {
    trial.switches = 0;
  } else if (switch_address_ && whole &&
             !(segment.exit == Segment::Exit::interrupted && segment.end == switch_address_)) {
    // A segment that begins at the switch is placed with the thread that follows it.
    trial.switches = runs_.size == 0 ? 0 : count_switches(runs_.from(1), *switch_address_);
    trial.stands_at_switch = runs_.size == 0 && at.address == switch_address_;
  }
  return trial;
}

// A thread's own mmap or exec happens in a system call. After an exec it starts somewhere new, and
// otherwise it goes on where it stopped.
Contest::Cost Contest::own_change_cost(std::size_t index, const State& from,
                                       const Context& to) const {
  const Segment& before = piece_.scan.segments[index - 1];
  const Segment& segment = piece_.scan.segments[index];
  const ThreadLife& thread = *to.thread();
  bool own = false, exec = false;
  for (std::uint32_t epoch = from.context.mapped->epoch; epoch < to.mapped->epoch; ++epoch) {
    const Version& start = thread.process->mapped.epoch_start(epoch + 1);
    own = own || start.moment.author == thread.thread.serial;
    exec = exec || start.cause == Version::Cause::exec;
  }
  if (segment.entry == Segment::Entry::fresh) return 0;
  if (own && !before.kernel && before.exit != Segment::Exit::leaves) return impossible;
  if (segment.entry != Segment::Entry::enabled || segment.kernel || !from.trial.user_stop) return 0;
  const Address stop = *from.trial.user_stop;
  const bool resumes = segment.begin == stop || *segment.begin + system_call_size == stop;
  if (exec && segment.begin == stop) return margin - unusual;  // no program starts at such a place
  return resumes == exec ? unusual : 0;
}

bool Contest::replaces_running_code(const Segment& segment, const State& from, const Context& to) {
  const Version& before = *from.context.mapped;
  const auto next = segment.begin ? segment.begin : from.trial.next;
  if (before.epoch == to.mapped->epoch || before.born != to.mapped->born || segment.kernel ||
      segment.entry == Segment::Entry::fresh || !from.trial.last || !next) {
    return false;
  }
  const model::Mapping* old = before.space.find(*next);
  const model::Mapping* now = to.mapped->space.find(*next);
  return old != nullptr && now != nullptr && old == before.space.find(*from.trial.last) &&
         !model::same_code(*old->origin, *now->origin);
}

Contest::Cost Contest::step_cost(std::size_t index, const State& from, const Context& to) const {
  const Segment& before = piece_.scan.segments[index - 1];
  const Segment& segment = piece_.scan.segments[index];
  const Context& was = from.context;
  Cost cost =
      segment.kernel && before.kernel && to.kernel->epoch < was.kernel->epoch ? impossible : 0;
  if (was.stint == nullptr || to.stint == nullptr) return cost;
  if (to.stint < was.stint) return impossible;

  const auto switches = static_cast<std::size_t>(
      std::count_if(was.stint + 1, to.stint + 1, [](const Stint& s) { return !s.by_exec; }));
  if (segment.entry == Segment::Entry::flows_on) {
    auto seen = parts_.timeline->per_task ? 0 : from.trial.switches;
    if (seen && switch_address_ &&
        (segment.begin ? segment.begin : from.trial.next) == switch_address_ &&
        !from.trial.stands_at_switch)
      ++*seen;
    if ((seen && *seen != switches) || (!before.kernel && to.stint != was.stint))
      cost += impossible;
  }
  if (to.thread() == nullptr || was.thread() != to.thread()) return cost;
  if (to.mapped->epoch < was.mapped->epoch ||
      (!segment.kernel && !before.kernel && to.jit->epoch < was.jit->epoch)) {
    return cost + impossible;
  }
  if (replaces_running_code(segment, from, to)) cost += reckless;
  return to.stint == was.stint ? cost + own_change_cost(index, from, to) : cost;
}

// Paths that differ in their return stack fare differently later, so each is followed on its own.
void Contest::advance(std::size_t index) {
  const Segment& segment = piece_.scan.segments[index];
  const std::span<const Context> contexts = rivals_[index].empty()
                                                ? std::span(&piece_.placed[index].context, 1)
                                                : std::span<const Context>(rivals_[index]);
  const std::vector<State> start{State{}};
  const std::vector<State>& earlier = layers_.empty() ? start : layers_.back();
  std::vector<State> ways;
  for (const Context& context : contexts) {
    const std::size_t first = ways.size();
    for (std::size_t i = 0; i < earlier.size(); ++i) {
      const State& from = earlier[i];
      const State way{.context = context,
                      .before = layers_.empty() ? 0 : from.before + step_cost(index, from, context),
                      .previous = i,
                      .start = segment.synced ? 0 : from.end};
      const auto same = std::find_if(ways.begin() + static_cast<std::ptrdiff_t>(first), ways.end(),
                                     [&](const State& other) { return other.start == way.start; });
      if (same == ways.end()) {
        ways.push_back(way);
      } else if (way.before < same->before) {
        *same = way;
      }
    }
  }
  std::stable_sort(ways.begin(), ways.end(), [](auto& a, auto& b) { return a.before < b.before; });

  std::vector<State> layer;
  std::vector<Position> positions;
  Cost cheapest = no_way;
  for (State& way : ways) {
    if (way.before >= cheapest + refuted) break;
    if (layer.size() == most_states) {
      if (way.before < cheapest + margin) overwhelmed_ = true;
      break;
    }
    Position& at = positions.emplace_back(positions_[way.previous]);
    way.trial = attempt(segment, way.context, at);
    way.before += way.trial.cost;
    way.end = fingerprint(at);
    cheapest = std::min(cheapest, way.before);
    layer.push_back(way);
  }
  layers_.push_back(std::move(layer));
  positions_ = std::move(positions);
}

void Contest::add_costs_after(std::size_t first) {
  for (std::size_t layer = layers_.size() - 1; layer-- > 0;) {
    const std::size_t next_index = first + layer + 1;
    for (State& state : layers_[layer]) {
      state.after = no_way;
      for (const State& next : layers_[layer + 1]) {
        if (!piece_.scan.segments[next_index].synced && next.start != state.end) continue;
        state.after = std::min(
            state.after, step_cost(next_index, state, next.context) + next.trial.cost + next.after);
      }
    }
  }
}

bool Contest::has_rival_threads(std::size_t index) const {
  const std::vector<Context>& rivals = rivals_[index];
  return !rivals.empty() && rivals.front().stint != rivals.back().stint;
}

bool Contest::decide(std::size_t first, std::size_t end) {
  positions_.assign(1, {});
  for (std::size_t index = first; index < end; ++index) advance(index);
  add_costs_after(first);

  std::vector<const State*> winners(layers_.size());
  winners.back() = &*std::min_element(layers_.back().begin(), layers_.back().end(),
                                      [](auto& a, auto& b) { return a.before < b.before; });
  // If even the best path contradicts itself, or the right one may not have been tried, winning
  // proves nothing.
  bool unsound = overwhelmed_;
  for (std::size_t layer = layers_.size() - 1; layer > 0; --layer) {
    const State& winner = *winners[layer];
    winners[layer - 1] = &layers_[layer - 1][winner.previous];
    unsound = unsound || piece_.placed[first + layer].doubt != Doubt::none ||
              winner.before - winner.trial.cost - winners[layer - 1]->before >= impossible;
  }

  // A thread that lost only since its code is unknown may have run the neighbouring segments too.
  Doubt spoiled = Doubt::none;
  for (std::size_t index = first; index < end && spoiled == Doubt::none; ++index) {
    if (has_rival_threads(index)) spoiled = piece_.placed[index].sideband_doubt;
  }

  bool open = false;
  for (std::size_t index = first; index < end; ++index) {
    const State& winner = *winners[index - first];
    Placed& placed = piece_.placed[index];
    placed.context = winner.context;
    if (spoiled != Doubt::none && has_rival_threads(index)) placed.sideband_doubt = spoiled;
    const auto doubt = [&](const Context& rival) {
      if (placed.doubt == Doubt::thread) return;
      placed.doubt = rival.stint != winner.context.stint ? Doubt::thread : Doubt::code;
    };
    for (const State& rival : layers_[index - first]) {
      const Cost behind = rival.before + rival.after - (winner.before + winner.after);
      // Signals are too common to tell threads apart by where they resume.
      const bool other_thread = rival.context.stint != winner.context.stint;
      if (behind >= (other_thread ? impossible : margin)) continue;
      if (other_thread || rival.trial.flow != winner.trial.flow) doubt(rival.context);
      // With the same instructions in two files, or on both sides of an exec, only a name is open.
      open = open || rival.context.mapped != winner.context.mapped;
    }
    if (unsound) std::for_each(rivals_[index].begin(), rivals_[index].end(), doubt);
    open = open || placed.doubt != Doubt::none;
  }
  return open;
}

}  // namespace ptsb::flow
