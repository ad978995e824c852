#include "deliver/selection.hpp"

#include <algorithm>

#include "packets/scan.hpp"

#include "packets/psb.hpp"

namespace ptsb::flow {
namespace {

template <class T, class U>
bool selects(const std::vector<T>& wanted, const U& value) {
  return wanted.empty() || std::find(wanted.begin(), wanted.end(), value) != wanted.end();
}

}  // namespace

std::optional<Time> first_time(const TraceConfig& config, const BufferTrace& trace,
                               const Piece& piece) {
  std::vector<std::uint8_t> bytes;
  PieceReader reader(trace, piece, bytes);
  const auto psb = reader.start();
  if (!psb) return {};
  const Bytes header = reader.read(*psb, *psb + most_psb_header_size);
  const Time time = psb_time(header, trace.reference(piece.end), config);
  return time != Time{} ? std::optional(time) : std::nullopt;
}

Selection::Selection(const Timeline& timeline, const TraceConfig& config,
                     std::span<const BufferTrace> traces, FlowOptions options)
    : timeline_(timeline), config_(config), traces_(traces), options_(std::move(options)) {
  const bool by_thread =
      !options_.pids.empty() || !options_.tids.empty() || !options_.comms.empty();
  std::vector<std::vector<PieceTimes>> all_times;
  for (const BufferTrace& trace : traces) {
    const bool wanted = wants(trace.schedule().buffer.cpu);
    const bool narrowed = by_thread || options_.from || options_.to || options_.last_bytes;
    pieces_.push_back(wanted && !narrowed ? trace.pieces() : std::vector<Piece>{});
    all_times.push_back(wanted && narrowed ? times_of(trace) : std::vector<PieceTimes>{});
    for (PieceTimes& times : all_times.back()) {
      if (!times.wanted || !by_thread) continue;
      const auto slices = slices_during(trace.schedule(), times.earliest, times.until);
      times.wanted = slices.empty() || std::any_of(slices.begin(), slices.end(), [&](auto& slice) {
                       return slice.thread == nullptr || may_want(*slice.thread);
                     });
    }
  }
  // Without switch records, any piece may hold the end of a thread.
  if (options_.last_bytes && !timeline.lacks_switches) keep_last_bytes(all_times);
  for (std::size_t buffer = 0; buffer < all_times.size(); ++buffer) {
    for (const PieceTimes& times : all_times[buffer]) {
      if (times.wanted) pieces_[buffer].push_back(times.piece);
    }
  }
}

// A run's time is an estimate, and so may lie a little outside of what AUX records say.
bool Selection::is_far_from_wanted_time(Tick earliest, Tick latest) const {
  constexpr std::uint64_t margin = 1'000'000;
  const auto is_far_before = [](std::uint64_t one, std::uint64_t other) {
    return one < other && other - one > margin;
  };
  return timeline_.timed && config_.time &&
         ((options_.from && is_far_before(raw(latest), raw(*options_.from))) ||
          (options_.to && is_far_before(raw(*options_.to), raw(earliest))));
}

// Goes backwards, since a piece ends at a later piece's first PSB and so by that one's time.
std::vector<Selection::PieceTimes> Selection::times_of(const BufferTrace& trace) const {
  const std::vector<Piece> pieces = trace.pieces();
  std::vector<PieceTimes> all_times(pieces.size());
  Tick first_wanted = last_tick, last_wanted{};
  const auto& slices = trace.schedule().slices;
  for (const Slice& slice : slices) {
    if (slice.thread != nullptr && !may_want(*slice.thread)) continue;
    first_wanted = std::min(first_wanted, &slice == slices.data() ? Tick{0} : (&slice)[-1].begin);
    last_wanted = slice.latest;
  }
  Time latest = end_of_time;
  Tick resumes = last_tick;
  std::uint64_t end = trace.size();
  for (std::size_t i = pieces.size(); i-- > 0;) {
    const Piece& piece = pieces[i];
    const Stretch& stretch = trace.stretches()[piece.stretch];
    // Finding a piece's time means reading up to its PSB, so first rule out what AUX records alone
    // can.
    const std::uint64_t reach = std::min(stretch.end, piece.end + BufferTrace::most_between_psbs);
    const Interval rough = interval_of(timeline_, config_, trace, stretch, piece.begin, reach);
    const bool among_slices = !slices.empty() && rough.earliest >= slices.front().begin &&
                              rough.latest_end <= slices.back().latest;
    const bool is_of_other_threads =
        among_slices && (rough.earliest > last_wanted || rough.latest_end < first_wanted);
    // A pause that begins at the end of the trace may last into any later time.
    const bool is_of_other_time =
        reach != stretch.end && is_far_from_wanted_time(rough.earliest, rough.latest_end);
    if (!stretch.after && (is_of_other_threads || is_of_other_time)) {
      all_times[i] = {piece, rough.earliest, rough.earliest, rough.earliest, false};
      continue;
    }
    const auto earliest = first_time(config_, trace, piece);
    const Interval when =
        interval_of(timeline_, config_, trace, stretch, piece.begin, std::min(end, stretch.end),
                    earliest.value_or(Time{}), latest, latest);
    // Runs are never earlier than their thread's switch-in, which may lie past the next timestamp.
    const Time last_run = std::max(latest, timeline_.time_of(when.latest_end));
    const bool before_loss = stretch.after && end >= stretch.end;
    all_times[i] = {piece, when.earliest, when.latest_end,
                    before_loss ? std::max(when.latest_end, resumes) : when.latest_end,
                    (!options_.from || last_run >= *options_.from) &&
                        (!options_.to || earliest.value_or(Time{}) <= *options_.to)};
    if (earliest) latest = *earliest;
    if (!earliest && !trace.start_of(piece)) continue;
    end = piece.end;
    resumes = earliest ? when.earliest : last_tick;
  }
  // Times that run backwards, as in a damaged trace, would confuse the search by time.
  for (std::size_t i = 1; i < all_times.size(); ++i) {
    all_times[i].latest = std::max(all_times[i].latest, all_times[i - 1].latest);
    // A piece with no PSB has no time of its own.
    if (all_times[i].earliest == Tick{0}) all_times[i].earliest = all_times[i - 1].earliest;
  }
  for (std::size_t i = all_times.size(); i-- > 1;) {
    all_times[i - 1].earliest = std::min(all_times[i].earliest, all_times[i - 1].earliest);
  }
  return all_times;
}

// Goes back through each thread's slices, and keeps pieces until they hold enough of its trace.
void Selection::keep_last_bytes(std::vector<std::vector<PieceTimes>>& all_times) {
  std::map<const Schedule*, std::size_t> buffers;
  std::vector<std::vector<PieceTimes>> all = all_times;
  for (std::size_t buffer = 0; buffer < all_times.size(); ++buffer) {
    buffers[&traces_[buffer].schedule()] = buffer;
    for (PieceTimes& times : all_times[buffer]) times.wanted = false;
  }
  starts_.resize(timeline_.threads.size() + 1);

  for (const ThreadLife& thread : timeline_.threads) {
    if (!may_want(thread)) continue;
    std::uint64_t kept = 0;
    Start start;
    bool enough = false;
    for (auto slice = thread.slices.rbegin(); slice != thread.slices.rend() && !enough; ++slice) {
      const auto buffer = buffers.find((*slice)->schedule);
      if (buffer == buffers.end()) continue;
      const std::vector<PieceTimes>& candidates = all[buffer->second];
      const Tick end = std::min((*slice)->latest, (*slice)->user_end);
      auto times =
          std::partition_point(candidates.begin(), candidates.end(),
                               [&](const PieceTimes& s) { return s.earliest <= (*slice)->latest; });
      while (times != candidates.begin() && (--times)->latest >= (*slice)->begin && !enough) {
        if (!times->wanted) continue;
        enough = kept >= *options_.last_bytes && kept != 0;
        if (enough) break;
        all_times[buffer->second][static_cast<std::size_t>(times - candidates.begin())].wanted =
            true;
        start = {(*slice)->position, times->piece.begin};
        // The thread's share of the piece is taken to be its share of the time.
        const Tick from = std::max(times->earliest, (*slice)->begin);
        const Tick to = std::max(from, std::min(times->latest, end));
        const double share =
            times->latest == last_tick && to != last_tick
                ? 0.0
                : (static_cast<double>(raw(to) - raw(from)) + 1) /
                      (static_cast<double>(raw(times->latest) - raw(times->earliest)) + 1);
        kept += static_cast<std::uint64_t>(
            std::min(share, 1.0) * static_cast<double>(times->piece.end - times->piece.begin));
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
          (options_.comms_from_start && takes_selected_name(thread)));
}

bool Selection::wants(Time time) const {
  return time >= options_.from.value_or(Time{}) && time <= options_.to.value_or(end_of_time);
}

}  // namespace ptsb::flow
