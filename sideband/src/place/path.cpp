#include "place/path.hpp"

#include <algorithm>

namespace ptsb::flow {
namespace {

constexpr std::size_t most_stops = 16;

// A start at an unexpected address is taken for a signal handler, which may later return to where
// the thread had stopped. Two levels of handlers are tracked.
void follow_signals(Address begin, ThreadStop& stop) {
  auto& [latest, older] = stop.signal_returns;
  if (stop.resume.resumes_at(begin)) return;
  if (latest.resumes_at(begin)) {
    latest = std::exchange(older, {});
  } else if (older.resumes_at(begin)) {
    stop.signal_returns = {};
  } else {
    stop.handler = begin;
    older = std::exchange(latest, {stop.resume.address, {}, stop.resume.may_be_system_call});
  }
}

}  // namespace

const ThreadStop* Path::stop_of(const ThreadLife* of) const {
  const auto found = std::find_if(stops.begin(), stops.end(),
                                  [&](const ThreadStop& stop) { return stop.thread == of; });
  return found != stops.end() ? &*found : nullptr;
}

void Path::add(const Segment& segment, const Candidate& candidate, const VersionRanges& versions,
               const TrialWalk& trial) {
  if (segment.after_loss) stops.clear();
  ran_unordered_code = (ran_unordered_code && !segment.after_psb) ||
                       (trial.dependence.unordered && candidate.may_be_unordered);
  slice = candidate.slice;
  thread = candidate.thread;
  hides_switches = trial.hides_switches || trial.later_switch;
  if (segment.kernel) {
    oldest[kernel_layer] = versions[kernel_layer].oldest;
    return;
  }
  program = candidate.program;
  oldest[mapped_layer] = versions[mapped_layer].oldest;
  oldest[jit_layer] = versions[jit_layer].oldest;
  if (thread == nullptr) return;

  if (stop_of(thread) == nullptr) {
    if (stops.size() == most_stops) stops.pop_back();
    stops.push_back({thread});
  }
  const auto own = stops.begin() + (stop_of(thread) - stops.data());
  std::rotate(stops.begin(), own, own + 1);
  ThreadStop& stop = stops[0];
  const bool goes_on = stop.code.program == program && stop.slice <= slice &&
                       stayed_on_cpu(*stop.slice, *slice) &&
                       (!segment.begin || stop.resume.resumes_at(*segment.begin));
  stop.callers = trial.calls.applied_to(goes_on ? stop.callers : Callers{});
  if (stop.code.program != program) {
    stop.signal_returns = {};
  } else if (segment.begin) {
    follow_signals(*segment.begin, stop);
  }
  // A segment that runs nothing leaves the thread in the block where it was.
  const std::optional<Address> block =
      stop.resume.address == trial.resume.address ? stop.resume.block : std::nullopt;
  stop.slice = slice;
  stop.tick = candidate.earliest;
  stop.code = trial.code;
  stop.resume = trial.resume;
  if (!stop.resume.block) stop.resume.block = block;
}

void Path::merge(const Path& other) {
  ran_unordered_code = ran_unordered_code || other.ran_unordered_code;
  for (const Layer layer : all_layers) {
    const bool comparable = layer == kernel_layer || program == other.program;
    oldest[layer] = comparable ? std::min(oldest[layer], other.oldest[layer]) : 0;
  }
  for (ThreadStop& stop : stops) {
    const ThreadStop* same = other.stop_of(stop.thread);
    if (same == nullptr || *same != stop) stop = {stop.thread};
  }
  for (const ThreadStop& stop : other.stops) {
    if (stop_of(stop.thread) == nullptr && stops.size() < most_stops)
      stops.push_back({stop.thread});
  }
}

}  // namespace ptsb::flow
