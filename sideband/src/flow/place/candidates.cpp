#include "flow/place/candidates.hpp"

#include <algorithm>

namespace ptsb::flow {
namespace {

constexpr std::size_t most_stints_seen = 1024;  // of which so many are tried:
constexpr std::size_t most_stints = 16;
constexpr std::size_t most_contexts = 64;

}  // namespace

CodeView Context::user_code() const {
  if (thread() == nullptr) return {};
  const ProcessLife& process = *thread()->process;
  // A core file knows nothing of the programs before the last exec.
  const Version& last = process.mapped.last();
  return {process.pid, &mapped->space, mapped->born == last.born ? &last.space : nullptr,
          &jit->space};
}

std::span<const Stint> stints_during(const Lane& lane, Tick earliest, Tick latest) {
  const auto& stints = lane.stints;
  const auto first = std::partition_point(stints.begin(), stints.end(),
                                          [&](const Stint& s) { return s.end < earliest; });
  auto last =
      std::partition_point(first, stints.end(), [&](const Stint& s) { return s.begin <= latest; });
  // A thread runs kernel code before its switch-in is recorded.
  if (last != stints.end() && (last == stints.begin() || last[-1].out <= latest)) ++last;
  return {first, last};
}

Interval CandidateFinder::interval(const TraceStream& stream, const Stretch& stretch,
                                   std::uint64_t begin, std::uint64_t end, Time earliest,
                                   Time latest_begin, Time latest_end) const {
  Interval when;
  if (stretch.aux_begin) {
    const auto& anchors = stream.lane().anchors;
    const auto after = [&](std::uint64_t offset) {
      const std::uint64_t aux_offset = *stretch.aux_begin + (offset - stretch.begin);
      return std::partition_point(anchors.begin(), anchors.end(),
                                  [&](const Anchor& a) { return a.offset <= aux_offset; });
    };
    const auto first = after(begin);
    const auto last = end > begin ? after(end - 1) : first;
    if (first != anchors.begin()) when.earliest = first[-1].tick;
    if (first != anchors.end()) when.latest_begin = first->tick;
    if (last != anchors.end()) when.latest_end = last->tick;
  }
  if (!parts_.timeline->timed || !parts_.config.time) return when;

  if (const Tsc read = stream.reference(end); latest_end == end_of_time && read != Tsc{}) {
    const Time time = parts_.config.time->to_time(read);
    if (time > earliest) latest_end = time;
  }
  const Interval timed{std::max(when.earliest, Tick{raw(earliest)}),
                       std::min(when.latest_begin, Tick{raw(std::min(latest_begin, latest_end))}),
                       std::min(when.latest_end, Tick{raw(latest_end)})};
  // Byte offsets are the stronger evidence.
  if (timed.earliest > timed.latest_begin) return when;
  return {timed.earliest, timed.latest_begin, std::max(timed.latest_begin, timed.latest_end)};
}

void CandidateFinder::find_stints(const Lane& lane, bool kernel, Tick earliest, Tick latest,
                                  Candidates& found) {
  std::span<const Stint> near = stints_during(lane, earliest, latest);
  if (near.size() > most_stints_seen) {
    near = near.first(most_stints_seen);
    found.doubt = Doubt::thread;
  }
  const auto collect = [&](auto overlaps) {
    for (const Stint& stint : near) {
      if (overlaps(stint)) stints_.push_back(&stint);
    }
    return !stints_.empty();
  };
  const auto begin = [&](const Stint& stint) {
    if (!kernel) return stint.user_begin;
    if (&stint != lane.stints.data()) return (&stint)[-1].out;
    return parts_.timeline->per_task || lane.starts_with_trace ? Tick{0} : stint.begin;
  };
  const auto end = [&](const Stint& stint) { return kernel ? stint.end : stint.user_end; };

  stints_.clear();
  if (!collect([&](const Stint& s) { return end(s) > earliest && begin(s) < latest; }) &&
      !collect([&](const Stint& s) { return end(s) >= earliest && begin(s) <= latest; })) {
    // Between two stints nothing should run, so the clocks disagree.
    const bool between = near.size() > 1 || (near.size() == 1 && &near[0] != &lane.stints.back() &&
                                             &near[0] != lane.stints.data());
    if (between) collect([](const Stint&) { return true; });
    if (between) found.doubt = Doubt::thread;
  }

  const auto untraced = [](const Stint* s) {
    return s->thread != nullptr && !s->thread->process->traced;
  };
  // A lost record may have been the one that showed a process to be traced.
  if (parts_.timeline->per_task && parts_.timeline->lost.empty() &&
      !std::all_of(stints_.begin(), stints_.end(), untraced)) {
    std::erase_if(stints_, untraced);
  }
  if (stints_.size() > most_stints) {
    stints_.resize(most_stints);
    found.doubt = Doubt::thread;
  }
  if (stints_.empty()) stints_.push_back(nullptr);
}

void CandidateFinder::find(const Lane& lane, const Segment& segment, const Interval& when,
                           bool sees_switches, Candidates& found) {
  const Timeline& timeline = *parts_.timeline;
  found.when = when;
  found.contexts.clear();
  found.doubt = Doubt::none;
  found.jit_complete = true;
  found.may_change_inside = false;
  const auto choose = [&](const History& history, const Interval& within, std::uint32_t thread,
                          History::Choices& choices, bool matters) {
    history.choose(within, thread, choices);
    if (!matters) choices.versions.resize(1);
    found.may_change_inside = found.may_change_inside || (matters && choices.may_change_inside);
    return !matters || choices.complete;
  };

  const auto takeover =
      std::upper_bound(lane.takeovers.begin(), lane.takeovers.end(), when.earliest);
  const bool changes_tid =
      segment.kernel && takeover != lane.takeovers.end() && *takeover < when.latest_end;
  if (changes_tid) found.doubt = Doubt::thread;
  const bool hides_switches =
      changes_tid || (segment.kernel && !timeline.per_task && !sees_switches);
  find_stints(lane, segment.kernel, when.earliest,
              hides_switches ? when.latest_end : when.latest_begin, found);
  if (hides_switches && stints_.size() > 1) found.may_change_inside = true;
  bool complete = choose(timeline.kernel, when, 0, kernel_, segment.kernel);

  for (const Stint* stint : stints_) {
    if (stint == nullptr || stint->thread == nullptr) {
      for (const Version* kernel : kernel_.versions)
        found.contexts.push_back({stint, {}, {}, kernel});
      continue;
    }
    const Tick last = segment.kernel ? stint->end : stint->user_end;
    const Tick earliest = std::max({when.earliest, stint->begin, stint->thread->born});
    const Interval within{earliest, std::max(earliest, std::min(when.latest_begin, last)),
                          std::max(earliest, std::min(when.latest_end, last))};
    const ProcessLife& process = *stint->thread->process;
    const std::uint32_t serial = stint->thread->thread.serial;
    const bool changed_before = found.may_change_inside;
    complete =
        (choose(process.mapped, within, serial, mapped_, true) || segment.kernel) && complete;
    if (segment.kernel) found.may_change_inside = changed_before;
    if (!choose(process.jit, within, serial, jit_, !segment.kernel)) found.jit_complete = false;
    for (const Version* mapped : mapped_.versions) {
      for (const Version* jit : jit_.versions) {
        for (const Version* kernel : kernel_.versions) {
          found.contexts.push_back({stint, mapped, jit, kernel});
        }
      }
    }
  }
  if (found.contexts.size() > most_contexts) {
    found.contexts.resize(most_contexts);
    complete = false;
  }
  if (!complete && found.doubt == Doubt::none) found.doubt = Doubt::code;
}

}  // namespace ptsb::flow
