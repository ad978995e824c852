#include "sideband/trace_end.hpp"

#include <algorithm>

#include "stacks/end_collector.hpp"

namespace ptsb {
namespace {

// How much of the end of each thread's trace to decode; nothing means all of it.
// A megabyte of trace holds about ten million instructions.
std::optional<std::uint64_t> bytes_to_decode(const Recording& recording,
                                             const EndOptions& options) {
  constexpr std::uint64_t small_recording = 16 << 20, budget = 512 << 10, least = 64 << 10;
  constexpr std::uint64_t bytes_per_step = 64;
  std::uint64_t total = 0;
  for (const TraceBuffer& buffer : recording.buffers()) total += buffer.size;
  if (options.whole_trace || total <= small_recording || options.steps > total) return std::nullopt;
  const std::size_t threads =
      options.flow.tids.empty() ? recording.threads().size() : options.flow.tids.size();
  return std::max(
      {budget / std::max<std::size_t>(threads, 1), least, options.steps * bytes_per_step});
}

bool is_next_unmapped(const Recording& recording, const ThreadEnd& end) {
  if (end.gap && end.gap->cause == GapCause::no_mapping) return end.gap->address == end.next;
  if (end.ending == Ending::far_call || (end.gap && end.gap->address == end.next)) return false;
  // Times are lower bounds, so any mapping that was ever there counts.
  return end.place.thread.pid != no_pid &&
         recording.history(end.place.thread.pid, *end.next).empty() &&
         recording.history(no_pid, *end.next).empty();
}

}  // namespace

std::vector<ThreadEnd> trace_ends(const Recording& recording, const Symbols& symbols,
                                  const EndOptions& options) {
  FlowOptions selection = options.flow;
  selection.counts_only = false;
  if (!selection.last_bytes) selection.last_bytes = bytes_to_decode(recording, options);
  Flow flow(recording, selection);
  stacks::EndCollector collector(symbols, options.steps);
  while (const Item* item = flow.next()) {
    collector.add(*item);
    if (options.observe) options.observe(*item, flow);
  }
  if (options.finished) options.finished(flow);

  std::vector<ThreadEnd> ends = collector.finish();
  for (ThreadEnd& end : ends) {
    end.skipped_start = flow.skipped_start(end.place.thread);
    end.next_unmapped = end.next && is_next_unmapped(recording, end);
  }
  return ends;
}

}  // namespace ptsb
