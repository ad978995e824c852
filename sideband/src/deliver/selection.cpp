#include "deliver/selection.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace ptsb::flow {
namespace {

template <class T, class U>
bool selects(const std::vector<T>& wanted, const U& value) {
  return wanted.empty() || std::find(wanted.begin(), wanted.end(), value) != wanted.end();
}

// Times that run backwards, as in a damaged trace, would confuse the search by time.
void make_times_rise(std::vector<PieceRange>& ranges) {
  for (std::size_t i = 1; i < ranges.size(); ++i) {
    ranges[i].latest = std::max(ranges[i].latest, ranges[i - 1].latest);
    // A piece with no PSB has no time of its own.
    if (ranges[i].earliest == Tick{0}) ranges[i].earliest = ranges[i - 1].earliest;
  }
  for (std::size_t i = ranges.size(); i-- > 1;) {
    ranges[i - 1].earliest = std::min(ranges[i].earliest, ranges[i - 1].earliest);
  }
}

// A thread's share of the bytes is taken to be its share of the time.
std::uint64_t bytes_of_slice(const Slice& slice, const PieceRange& range) {
  const Tick from = std::max(range.earliest, slice.begin);
  const Tick to = std::max(from, std::min({range.latest, slice.latest, slice.user_end}));
  if (range.latest == last_tick && to != last_tick) return 0;
  const double share = (static_cast<double>(raw(to) - raw(from)) + 1) /
                       (static_cast<double>(raw(range.latest) - raw(range.earliest)) + 1);
  return static_cast<std::uint64_t>(std::min(share, 1.0) *
                                    static_cast<double>(range.extent.end - range.extent.begin));
}

}  // namespace

std::optional<Time> first_time(const TraceConfig& config, const BufferTrace& trace,
                               const Piece& piece) {
  PieceRange single{piece};
  read_start(config, trace, single);
  return single.time;
}

Selection::Selection(const Timeline& timeline, const TraceConfig& config,
                     std::span<const BufferTrace> traces, FlowOptions options)
    : timeline_(timeline),
      config_(config),
      traces_(traces),
      options_(std::move(options)),
      times_(options_),
      pieces_(traces.size()) {
  // Without switch records, any piece may hold the end of a thread.
  const bool only_last_bytes = options_.last_bytes && !timeline.lacks_switches;
  if (filters_threads() || times_.is_limited() || only_last_bytes) {
    find_pieces(only_last_bytes);
    return;
  }
  for (std::size_t buffer = 0; buffer < traces.size(); ++buffer) {
    if (wants(traces[buffer].schedule().buffer.cpu)) pieces_[buffer] = traces[buffer].pieces();
  }
}

bool Selection::filters_threads() const {
  return !options_.pids.empty() || !options_.tids.empty() || !options_.comms.empty();
}

// Selects among ever finer ranges, until all that are wanted are single pieces.
void Selection::find_pieces(bool only_last_bytes) {
  std::vector<Ranges> by_buffer(traces_.size());
  for (std::size_t buffer = 0; buffer < traces_.size(); ++buffer) {
    if (!wants(traces_[buffer].schedule().buffer.cpu)) continue;
    by_buffer[buffer] = coarse_ranges(traces_[buffer]);
    apply_filters(traces_[buffer], by_buffer[buffer]);
  }
  for (bool has_split = true; std::exchange(has_split, false);) {
    for (Ranges& ranges : by_buffer) {
      for (PieceRange& range : ranges) {
        range.is_wanted = range.passes_filters && !only_last_bytes;
        range.matters = range.matters || range.is_wanted;
      }
    }
    if (only_last_bytes) keep_last_bytes(by_buffer);
    for (std::size_t buffer = 0; buffer < traces_.size(); ++buffer) {
      if (!refine(by_buffer[buffer])) continue;
      apply_filters(traces_[buffer], by_buffer[buffer]);
      has_split = true;
    }
  }
  for (std::size_t buffer = 0; buffer < traces_.size(); ++buffer) {
    for (const PieceRange& range : by_buffer[buffer]) {
      if (range.is_wanted) pieces_[buffer].push_back(range.extent);
    }
  }
}

void Selection::apply_filters(const BufferTrace& trace, Ranges& ranges) const {
  rule_out_by_records(trace, ranges);
  read_starts(config_, trace, ranges);
  filter_by_time(trace, ranges);
  make_times_rise(ranges);
  if (!filters_threads()) return;
  for (PieceRange& range : ranges) {
    if (!range.passes_filters) continue;
    const auto slices = slices_during(trace.schedule(), range.earliest, range.until);
    range.passes_filters =
        slices.empty() || std::any_of(slices.begin(), slices.end(), [&](auto& slice) {
          return slice.thread == nullptr || may_want(*slice.thread);
        });
  }
}

// A run's time is an estimate, and so may lie a little outside of what AUX records say.
bool Selection::is_far_from_wanted_time(Tick earliest, Tick latest) const {
  constexpr std::uint64_t margin = 1'000'000;
  return timeline_.timed && config_.time &&
         !times_.overlaps(Time{std::max(raw(earliest), margin) - margin},
                          Time{std::min(raw(latest), UINT64_MAX - margin) + margin});
}

// Finding a piece's time means reading up to its PSB, so first rule out what AUX records alone can.
void Selection::rule_out_by_records(const BufferTrace& trace, Ranges& ranges) const {
  const auto& slices = trace.schedule().slices;
  Tick first_wanted = last_tick, last_wanted{};
  for (const Slice& slice : slices) {
    if (slice.thread != nullptr && !may_want(*slice.thread)) continue;
    first_wanted = std::min(first_wanted, &slice == slices.data() ? Tick{0} : (&slice)[-1].begin);
    last_wanted = slice.latest;
  }
  for (PieceRange& range : ranges) {
    const Piece& extent = range.extent;
    const Stretch& stretch = trace.stretches()[extent.stretch];
    const std::uint64_t reach = std::min(stretch.end, extent.end + BufferTrace::most_between_psbs);
    const Interval rough = interval_of(timeline_, config_, trace, stretch, extent.begin, reach);
    const bool among_slices = !slices.empty() && rough.earliest >= slices.front().begin &&
                              rough.latest_end <= slices.back().latest;
    const bool is_of_other_threads =
        among_slices && (rough.earliest > last_wanted || rough.latest_end < first_wanted);
    // A pause that begins at the end of the trace may last into any later time.
    const bool is_of_other_time =
        reach != stretch.end && is_far_from_wanted_time(rough.earliest, rough.latest_end);
    range.is_ruled_out = !stretch.after && (is_of_other_threads || is_of_other_time);
    range.earliest = range.latest = range.until = rough.earliest;
    range.passes_filters = range.matters = false;
  }
}

// Goes backwards, since a piece ends at a later piece's first PSB and so by that one's time.
void Selection::filter_by_time(const BufferTrace& trace, Ranges& ranges) const {
  std::vector<Time> times_before{Time{}};
  for (const PieceRange& range : ranges) {
    times_before.push_back(range.time.value_or(times_before.back()));
  }
  Time latest = end_of_time;
  Tick resumes = last_tick;
  std::uint64_t end = trace.size();
  for (std::size_t i = ranges.size(); i-- > 0;) {
    PieceRange& range = ranges[i];
    if (range.is_ruled_out) continue;
    const Piece& extent = range.extent;
    const Stretch& stretch = trace.stretches()[extent.stretch];
    const Time earliest = range.is_single() ? range.time.value_or(Time{}) : times_before[i];
    const Interval when = interval_of(timeline_, config_, trace, stretch, extent.begin,
                                      std::min(end, stretch.end), earliest, latest, latest);
    const bool before_loss = stretch.after && end >= stretch.end;
    range.earliest = when.earliest;
    range.latest = when.latest_end;
    range.until = before_loss ? std::max(when.latest_end, resumes) : when.latest_end;
    // Runs are never earlier than their thread's switch-in, which may lie past the next timestamp.
    const Time last_run = std::max(latest, timeline_.time_of(when.latest_end));
    // Only at the ends of a stretch does a piece with no start give an item.
    const bool is_inner =
        !range.has_start && extent.begin != stretch.begin && extent.end != stretch.end;
    range.passes_filters = times_.overlaps(is_inner ? times_before[i] : earliest, last_run);
    // Where time runs backwards, it bounds nothing.
    range.matters = !range.is_single() && earliest > latest;
    if (range.time) latest = *range.time;
    if (!range.has_start) continue;
    end = extent.end;
    resumes = range.time ? when.earliest : last_tick;
  }
}

// Goes back through each thread's slices, and keeps ranges until they hold enough of its trace.
void Selection::keep_last_bytes(std::vector<Ranges>& by_buffer) {
  std::map<const Schedule*, Ranges*> by_schedule;
  for (std::size_t buffer = 0; buffer < by_buffer.size(); ++buffer) {
    by_schedule[&traces_[buffer].schedule()] = &by_buffer[buffer];
  }
  starts_.assign(timeline_.threads.size() + 1, {});

  for (const ThreadLife& thread : timeline_.threads) {
    if (!may_want(thread)) continue;
    std::uint64_t kept = 0;
    Start start;
    bool enough = false;
    for (auto slice = thread.slices.rbegin(); slice != thread.slices.rend() && !enough; ++slice) {
      const auto buffer = by_schedule.find((*slice)->schedule);
      if (buffer == by_schedule.end()) continue;
      Ranges& ranges = *buffer->second;
      auto range = std::partition_point(ranges.begin(), ranges.end(), [&](const PieceRange& one) {
        return one.earliest <= (*slice)->latest;
      });
      while (range != ranges.begin() && (--range)->latest >= (*slice)->begin) {
        if (!range->passes_filters) continue;
        range->matters = true;
        enough = kept >= *options_.last_bytes && kept != 0;
        if (enough) break;
        range->is_wanted = true;
        start = {(*slice)->position, range->extent.begin};
        kept += bytes_of_slice(**slice, *range);
      }
    }
    if (enough) starts_[thread.thread.serial] = start;
  }
}

std::size_t Selection::piece_count() const {
  std::size_t count = 0;
  for (const auto& pieces : pieces_) count += pieces.size();
  return count;
}

bool Selection::is_in_last_bytes(const Slice& slice, std::uint64_t offset) const {
  return starts_.empty() || slice.thread == nullptr ||
         Start{slice.position, offset} >= starts_[slice.thread->thread.serial];
}

bool Selection::may_want(const ThreadLife& thread) const {
  return std::any_of(thread.names.begin(), thread.names.end(),
                     [&](const auto& name) { return wants(thread.at(name.first)); });
}

bool Selection::wants(Cpu cpu) const { return selects(options_.cpus, cpu); }

bool Selection::is_selected_name(std::string_view comm) const {
  // The kernel keeps only the start of a longer name.
  constexpr std::size_t longest_comm = 15;
  return std::ranges::any_of(options_.comms, [&](std::string_view name) {
    return comm == name || comm == name.substr(0, longest_comm);
  });
}

bool Selection::takes_selected_name(const Thread& thread) const {
  if (thread.serial == 0) return false;
  const ThreadLife& life = timeline_.threads[thread.serial - 1];
  const auto has_comm = [&](const auto& name) { return name.second == thread.comm; };
  const auto now = std::ranges::find_if(life.names, has_comm);
  const auto later = std::find_if(now, life.names.end(),
                                  [&](const auto& name) { return is_selected_name(name.second); });
  return later != life.names.end() &&
         life.process->program_at(now->first) == life.process->program_at(later->first);
}

bool Selection::wants(const Thread& thread) const {
  return selects(options_.pids, thread.pid) && selects(options_.tids, thread.tid) &&
         (options_.comms.empty() || is_selected_name(thread.comm) ||
          (options_.for_call_stacks && takes_selected_name(thread)));
}

}  // namespace ptsb::flow
