#include "sideband/trace_end.hpp"

#include <algorithm>

#include "report/end_collector.hpp"

namespace ptsb {
namespace {

// A megabyte of trace holds about ten million instructions.
std::optional<std::uint64_t> bytes_to_decode(const Recording& recording,
                                             const EndOptions& options) {
  constexpr std::uint64_t small_recording = 16 << 20, budget = 4 << 20, least = 64 << 10;
  constexpr std::uint64_t bytes_per_step = 64;
  std::uint64_t total = 0;
  for (const TraceBuffer& buffer : recording.buffers()) total += buffer.size;
  if (options.whole_trace || total <= small_recording || options.steps > total) return std::nullopt;
  const std::size_t threads =
      options.flow.tids.empty() ? recording.threads().size() : options.flow.tids.size();
  return std::max(
      {budget / std::max<std::size_t>(threads, 1), least, options.steps * bytes_per_step});
}

bool leads_nowhere(const Recording& recording, const ThreadEnd& end) {
  if (end.gap && end.gap->cause == GapCause::no_mapping) return end.gap->address == end.next;
  const bool computed = end.ending == Ending::indirect_call ||
                        end.ending == Ending::indirect_jump || end.ending == Ending::ret;
  if (!computed || !end.next || end.place.thread.pid == no_pid) return false;
  const auto history = recording.history(end.place.thread.pid, *end.next);
  const bool in_process =
      !history.empty() && history.back().kind != AddressChange::Kind::dropped_by_exec;
  const bool in_kernel = raw(*end.next) >> 63 != 0;
  return !in_process && !in_kernel;
}

}  // namespace

std::vector<ThreadEnd> trace_ends(const Recording& recording, const Symbols& symbols,
                                  const EndOptions& options) {
  FlowOptions selection = options.flow;
  if (!selection.last_bytes) selection.last_bytes = bytes_to_decode(recording, options);
  Flow flow(recording, selection);
  report::EndCollector collector(symbols, options.steps);
  while (const Item* item = flow.next()) {
    collector.add(*item);
    if (options.observe) options.observe(*item, flow);
  }

  std::vector<ThreadEnd> ends = collector.ends();
  for (ThreadEnd& end : ends) {
    end.skipped_start = flow.skipped_start(end.place.thread);
    end.next_unmapped = end.next && leads_nowhere(recording, end);
  }
  return ends;
}

}  // namespace ptsb
