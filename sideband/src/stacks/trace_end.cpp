#include "sideband/trace_end.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "packets/clock.hpp"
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
  if (options.whole_trace || options.at || total <= small_recording || options.steps > total)
    return std::nullopt;
  const std::size_t threads =
      options.flow.tids.empty() ? recording.threads().size() : options.flow.tids.size();
  return std::max(
      {budget / std::max<std::size_t>(threads, 1), least, options.steps * bytes_per_step});
}

// Times are lower bounds, so any mapping that was ever there counts.
bool is_unmapped(const Recording& recording, Pid process, Address address) {
  return process != no_pid && recording.history(process, address).empty() &&
         recording.history(no_pid, address).empty();
}

bool is_next_unmapped(const Recording& recording, const ThreadEnd& end) {
  if (end.gap && end.gap->cause == GapCause::no_mapping) return end.gap->address == end.next;
  if (end.ending == Ending::far_call || (end.gap && end.gap->address == end.next)) return false;
  return is_unmapped(recording, end.place.thread.pid, *end.next);
}

void add_what_records_say(const flow::Timeline& timeline, ThreadEnd& end) {
  if (end.place.thread.serial == 0) return;
  const flow::ThreadLife& life = timeline.threads[end.place.thread.serial - 1];
  if (life.exited != flow::last_tick) end.exited = timeline.time_of(life.exited);
  if (!timeline.timed) return;
  const auto later = std::ranges::partition_point(life.slices, [&](const flow::Slice* slice) {
    return raw(slice->begin) <= raw(end.place.time);
  });
  if (later != life.slices.begin() && later[-1]->user_end != flow::last_tick)
    end.left_cpu = timeline.time_of(later[-1]->user_end);
}

// A snapshot holds a thread's last code only if it was taken after the exit.
bool reaches_exit(const Recording& recording, const ThreadEnd& end) {
  const flow::TraceConfig& config = flow::config_of(recording);
  if (!end.exited || !config.filters.empty()) return false;
  if (!end.gap || end.gap->cause == GapCause::kernel_missing) return true;
  if (end.gap->cause != GapCause::snapshot_edge || *end.exited == Time{}) return false;
  const auto buffer = std::ranges::find(recording.buffers(), end.place.cpu, &TraceBuffer::cpu);
  if (buffer == recording.buffers().end()) return false;
  const auto index = static_cast<std::size_t>(buffer - recording.buffers().begin());
  for (const Tsc taken : flow::traces_of(recording)[index].snapshots()) {
    const Time time = flow::Clock(config, taken).to_time(raw(taken)).value_or(Time{});
    if (taken != Tsc{} && time >= end.place.time) return time >= *end.exited;
  }
  return false;
}

// Whether the selection is sure to hold the last code that the thread ran.
bool selects_last_code(const FlowOptions& selection, const ThreadEnd& end) {
  return selection.times.empty() && selection.cpus.empty() &&
         (!selection.to || (end.exited && *end.exited <= *selection.to));
}

// A thread that the selection leaves out may be the one that ended its process. Gives when the
// last such thread of each process exited.
std::map<Pid, Time> exits_left_out(const flow::Timeline& timeline, const FlowOptions& selection,
                                   std::span<const ThreadEnd> ends) {
  if (selection.tids.empty() && selection.comms.empty()) return {};
  std::set<std::uint32_t> selected;
  for (const ThreadEnd& end : ends) selected.insert(end.place.thread.serial);
  std::map<Pid, Time> exits;
  for (const flow::ThreadLife& life : timeline.threads) {
    if (selected.contains(life.thread.serial) || life.exited == flow::last_tick) continue;
    Time& last = exits[life.thread.pid];
    last = std::max(last, timeline.time_of(life.exited));
  }
  return exits;
}

}  // namespace

std::vector<ThreadEnd> trace_ends(const Recording& recording, const Symbols& symbols,
                                  const EndOptions& options) {
  FlowOptions selection = options.flow;
  selection.counts_only = false;
  selection.for_call_stacks = true;
  if (!selection.last_bytes) selection.last_bytes = bytes_to_decode(recording, options);
  Flow flow(recording, selection);
  stacks::EndCollector collector(symbols, options);
  while (const Item* item = flow.next()) {
    collector.add(*item);
    if (options.observe) options.observe(*item, flow);
  }
  if (options.finished) options.finished(flow);

  std::vector<ThreadEnd> ends = collector.finish();
  if (options.at) return ends;
  const auto signal = flow::code_of(recording).core_signal();
  const auto left_out = exits_left_out(flow::timeline_of(recording), selection, ends);
  for (ThreadEnd& end : ends) {
    add_what_records_say(flow::timeline_of(recording), end);
    const auto other_exit = left_out.find(end.place.thread.pid);
    const bool is_cut_short =
        selection.to || !selection.times.empty() || !selection.cpus.empty() ||
        (other_exit != left_out.end() && other_exit->second >= end.place.time);
    end.reaches_exit = !is_cut_short && reaches_exit(recording, end);
    if (end.fault)
      end.fault->next_unmapped = is_unmapped(recording, end.place.thread.pid, end.fault->next);
    if (signal && signal->thread == end.place.thread.tid && selects_last_code(selection, end)) {
      end.signal = signal->number;
      end.fault_address = signal->address;
    }
    end.skipped_start = flow.skipped_start(end.place.thread);
    end.next_unmapped = end.next && is_next_unmapped(recording, end);
  }
  return ends;
}

}  // namespace ptsb
