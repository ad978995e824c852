#include "flow/place/placer.hpp"

#include <algorithm>

#include "code/kallsyms.hpp"
#include "flow/place/contest.hpp"
#include "flow/place/split.hpp"
#include "flow/scan/psb.hpp"

namespace ptsb::flow {
namespace {

// How far to look on each side of a piece for evidence that it lacks.
constexpr std::uint64_t context_size = 128 << 10;
constexpr std::size_t crowd = 16;  // candidates for one segment

// Puts its flow in doubt, and a gap at its end.
void mark_partial(const PartialTrace& partial, PlacedPiece& piece) {
  const auto& segments = piece.scan.segments;
  std::uint32_t count = 0;
  for (; count < segments.size() && segments[count].offset < partial.end; ++count) {
    Doubt& doubt = piece.placed[count].doubt;
    if (doubt == Doubt::none && segments[count].end_offset >= partial.begin) {
      doubt = Doubt::partial_trace;
    }
  }
  if (partial.end > piece.end) return;
  auto& marks = piece.scan.marks;
  const auto later = std::find_if(marks.begin(), marks.end(), [&](const Mark& mark) {
    return mark.position >= count && mark.offset >= partial.end;
  });
  marks.insert(later, {.position = count,
                       .owner = count != 0 ? Mark::Owner::previous : Mark::Owner::unknown,
                       .what = GapCause::trace_partial,
                       .offset = partial.end,
                       .time = later != marks.begin() ? later[-1].time : Time{}});
}

}  // namespace

Tick Placed::tick(const Segment& segment) const {
  const ThreadLife* thread = context.thread();
  if (thread == nullptr) return when.earliest;
  const Moment& since = thread->process->mapped.epoch_start(context.mapped->epoch).moment;
  return std::max({when.earliest,
                   since.author == thread->thread.serial ? since.tick : since.earliest,
                   segment.kernel ? context.stint->begin : context.stint->user_begin});
}

std::optional<Address> Placer::switch_address() {
  if (!switch_address_) {
    const Timeline& timeline = *parts_.timeline;
    switch_address_ = timeline.per_task || !timeline.kernel_image
                          ? std::nullopt
                          : parts_.code.kernel_symbols().address_of("__switch_to");
  }
  return *switch_address_;
}

void Placer::scan(const TraceStream& stream, const Piece& piece, PlacedPiece& result) {
  const Stretch& stretch = stream.stretches()[piece.stretch];
  const auto first = stream.next_psb(stretch, piece.begin, piece.end);
  result.begin = result.end = first.value_or(piece.end);
  result.over_limit = false;
  bytes_.clear();
  if (first) {
    const std::uint64_t limit = piece.end + TraceStream::most_between_psbs;
    const auto next = stream.next_psb(stretch, piece.end, limit);
    result.over_limit = !next && limit < stretch.end;
    result.end = next.value_or(std::min(limit, stretch.end));
    stream.copy(*first, next ? std::min(stretch.end, *next + most_psb_header_size) : result.end,
                bytes_);
  }
  result.ends_tracing =
      scan_trace({bytes_, result.end - result.begin, result.begin, stream.reference(result.end)},
                 parts_.config, result.scan);
}

// Where code or thread may change inside a segment, cuts it as finely as the trace allows.
void Placer::find_candidates(const TraceStream& stream, const Stretch& stretch,
                             PlacedPiece& result) {
  Scan& scan = result.scan;
  const std::vector<Segment> whole = std::exchange(scan.segments, {});
  scan.segments.reserve(whole.size());
  result.placed.clear();
  rivals_.clear();
  const auto find = [&](const Segment& segment) {
    const std::uint64_t end = std::min(stretch.end, segment.end_offset + 1);
    const Interval when = finder_.interval(stream, stretch, segment.offset, end, segment.earliest,
                                           segment.latest_begin, segment.latest_end);
    finder_.find(stream.lane(), segment, when, segment.kernel && switch_address(), found_);
  };
  const auto keep = [&] {
    const Segment& segment = scan.segments[result.placed.size()];
    // If the sideband may be wrong about one candidate, it proves nothing that another fits better.
    Doubt doubt = Doubt::none;
    for (const Context& context : found_.contexts) {
      if (doubt == Doubt::none) doubt = doubt_of(segment, context, found_.when);
    }
    result.placed.push_back(
        {found_.contexts[0], found_.when, found_.doubt, doubt, !found_.jit_complete});
    rivals_.push_back(found_.contexts.size() > 1 ? found_.contexts : std::vector<Context>{});
  };

  auto mark = scan.marks.begin();
  for (std::size_t i = 0; i <= whole.size(); ++i) {
    for (; mark != scan.marks.end() && mark->position == i; ++mark) {
      mark->position = static_cast<std::uint32_t>(scan.segments.size());
    }
    if (i == whole.size()) break;
    find(whole[i]);
    if (!found_.may_change_inside) {
      scan.segments.push_back(whole[i]);
      keep();
      continue;
    }
    split_segment(scan, whole[i], scan.segments);
    while (result.placed.size() < scan.segments.size()) {
      find(scan.segments[result.placed.size()]);
      keep();
    }
  }
}

Doubt Placer::doubt_of(const Segment& segment, const Context& context, const Interval& when) const {
  const Stint* stint = context.stint;
  if (context.thread() == nullptr) return Doubt::none;
  const Tick latest = std::min(when.latest_end, stint->end);
  if (latest > stint->doubtful_from) return stint->doubt;
  const Tick born = context.mapped->born;
  if (!segment.kernel && (parts_.timeline->losses.touch(born, latest) ||
                          stint->thread->process->losses.touch(born, latest))) {
    return Doubt::sideband_lost;
  }
  return !segment.kernel && stint->thread->process->disorder.touch(born, latest) ? Doubt::code
                                                                                 : Doubt::none;
}

bool Placer::place_alone(const TraceStream& stream, const Piece& piece, PlacedPiece& result) {
  scan(stream, piece, result);
  find_candidates(stream, stream.stretches()[piece.stretch], result);
  const auto& segments = result.scan.segments;
  const bool kernel =
      std::any_of(segments.begin(), segments.end(), [](auto& s) { return s.kernel; });
  bool open = false;
  for (std::size_t i = 0; i < segments.size(); ++i) {
    if (rivals_[i].empty()) continue;
    // A contest starts at a PSB, where the return stack is known, and has a sure segment at each
    // end if there is one.
    std::size_t first = i > 0 ? i - 1 : 0;
    while (first > 0 && !segments[first].synced) --first;
    std::size_t last = i;
    for (; i < segments.size() && !(segments[i].synced && i > last + 1); ++i) {
      if (!rivals_[i].empty()) last = i;
    }
    i = last;
    // With more candidates than are tried, no context can settle anything.
    bool swamped = false;
    for (std::size_t at = first; at <= last; ++at) {
      swamped = swamped || (result.placed[at].doubt != Doubt::none && rivals_[at].size() >= crowd);
    }
    Contest contest(result, rivals_, walker_, trial_runs_, kernel ? switch_address() : std::nullopt,
                    parts_);
    if (contest.decide(first, std::min(last + 2, segments.size())) && !swamped) open = true;
  }
  return open;
}

void Placer::place(const TraceStream& stream, const Piece& piece, PlacedPiece& result) {
  const Stretch& stretch = stream.stretches()[piece.stretch];
  const Piece wider{piece.stretch,
                    piece.begin - std::min(context_size, piece.begin - stretch.begin),
                    std::min(stretch.end, piece.end + context_size)};
  if (place_alone(stream, piece, result) &&
      (wider.begin != piece.begin || wider.end != piece.end)) {
    PlacedPiece around;
    place_alone(stream, wider, around);
    auto same = around.scan.segments.begin();
    for (std::size_t i = 0; i < result.placed.size(); ++i) {
      const Segment& segment = result.scan.segments[i];
      while (same != around.scan.segments.end() && same->offset < segment.offset) ++same;
      if (same != around.scan.segments.end() && same->offset == segment.offset &&
          same->end_offset == segment.end_offset) {
        result.placed[i] =
            around.placed[static_cast<std::size_t>(same++ - around.scan.segments.begin())];
      }
    }
  }
  for (Placed& placed : result.placed) {
    if (placed.doubt == Doubt::none) placed.doubt = placed.sideband_doubt;
  }
  for (const PartialTrace& partial : stream.partial_after(result.begin)) {
    if (partial.begin >= result.end) break;
    mark_partial(partial, result);
  }
}

}  // namespace ptsb::flow
