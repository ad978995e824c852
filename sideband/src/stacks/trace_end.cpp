#include "sideband/trace_end.hpp"

#include <algorithm>

#include "recording/access.hpp"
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

flow::Tick tick_of(const flow::Timeline& timeline, const Place& place) {
  return timeline.timed && place.time != Time{} ? flow::Tick{raw(place.time)} : flow::last_tick;
}

// Null if the process has no code there.
const model::Mapping* mapping_at(const flow::Timeline& timeline, const Place& place,
                                 Address address) {
  const flow::Tick tick = tick_of(timeline, place);
  const flow::Program* const program = timeline.program_at(place.thread.pid, tick);
  if (program == nullptr) return nullptr;
  for (const flow::History* history : {&program->jit, &program->mapped}) {
    const model::Mapping* const mapping = history->at(tick).space.find(address);
    if (mapping != nullptr && mapping->origin->executable) return mapping;
  }
  return nullptr;
}

CodePoint locate(const Recording& recording, const Place& place, Address address, Mode mode) {
  const Pid pid = place.thread.pid;
  const model::Mapping* const mapping = mapping_at(flow::timeline_of(recording), place, address);
  if (mapping == nullptr) return {address};
  const code::CodeRange code =
      flow::code_of(recording).locate(*mapping->origin, address, mode, pid, true);
  return {address, code.file, code.offset + (address - code.begin), pid};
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

  std::vector<ThreadEnd> ends =
      collector.finish([&](const Place& place, Address address, Mode mode) {
        return locate(recording, place, address, mode);
      });
  for (ThreadEnd& end : ends) {
    end.skipped_start = flow.skipped_start(end.place.thread);
    end.next_unmapped = end.next && is_next_unmapped(recording, end);
  }
  return ends;
}

}  // namespace ptsb
