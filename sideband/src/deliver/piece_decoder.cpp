#include "deliver/piece_decoder.hpp"

#include <algorithm>
#include <new>

#include "deliver/lone_events.hpp"

namespace ptsb::flow {
namespace {

// A piece with more than these keeps only the runs of its short segments.
constexpr std::size_t most_runs_kept = 1 << 19;

}  // namespace

void PieceDecoder::decode(std::uint32_t buffer, const Piece& piece, Purpose purpose,
                          DecodedPiece& result) {
  skips_events_ = purpose != Purpose::all_items;
  buffer_ = buffer;
  trace_ = &traces_[buffer];
  stretch_ = &trace_->stretches()[piece.stretch];
  result_ = &result;
  scanner_.scan(*trace_, piece, scanned_);
  counted_.clear();
  placer_.place(*trace_, piece, scanned_, placement_);
  const FlowOptions& options = selection_.options();
  const bool may_count =
      !selection_.times().is_limited() && options.walker == Walker::graph && config_.has_tnt;
  keeps_strides_ = purpose == Purpose::counting_edges && !options.counts_only && may_count;
  joins_batches_ = purpose == Purpose::adding_up && options.counts_only && may_count &&
                   !timeline_.lacks_switches && !options.last_bytes &&
                   !selection_.marks_other_cpus();
  // If the last piece needed its runs, this one is likely to.
  bool keep_runs = std::exchange(needs_runs_, false) || !(options.counts_only || keeps_strides_) ||
                   selection_.times().is_limited() || loses_trace(piece);
  const auto add_all_within = [&](std::size_t most_runs) {
    result.runs.limit = most_runs;
    if (!add_all(piece, keep_runs)) add_all(piece, true);
    // Only some of a joined batch may have run the files that a mismatch puts in doubt.
    if (!suspect_files_.empty() && std::exchange(joins_batches_, false)) add_all(piece, true);
    return !result.runs.has_overflowed;
  };
  counts_long_segments_ = false;
  if (!add_all_within(may_count ? most_runs_kept : RunBuffer::most) && may_count) {
    counts_long_segments_ = true;
    keep_runs = keep_runs || keeps_strides_;
    add_all_within(RunBuffer::most);
  }

  auto first_run = first_runs_.begin();
  for (DecodedItem& decoded : result.items) {
    auto* batch = std::get_if<Batch>(&decoded.item);
    if (batch == nullptr) continue;
    batch->runs = {result.runs.data() + *first_run++, batch->runs.size()};
    if (batch->doubt == Doubt::none && runs_suspect_code(decoded)) batch->doubt = Doubt::mismatch;
    if (!options.counts_only) continue;
    batch->runs = {};
    decoded.unwalked.reset();
  }
  result.bytes = scanned_.end - scanned_.begin;
  result.libipt_bytes = options.walker == Walker::libipt ? result.bytes : 0;
  result.lookups = walker_.code().take_lookups();
}

// The gap of such a loss has the time of the last run before it, which counting does not give.
bool PieceDecoder::loses_trace(const Piece& piece) const {
  const std::span<const PartialTrace> partials = trace_->partial_after(scanned_.begin);
  return loss_after(piece) || (!partials.empty() && partials[0].end <= scanned_.end);
}

// A short segment can fit the wrong file by chance. So one mismatch puts in doubt all that the
// piece runs in that file.
bool PieceDecoder::runs_suspect_code(const DecodedItem& decoded) const {
  return !suspect_files_.empty() &&
         (decoded.unwalked ||
          std::ranges::any_of(std::get<Batch>(decoded.item).runs, [&](const Run& run) {
            return suspect_files_.contains(run.block->file);
          }));
}

// Makes all items of the piece. False if a count-only walk must be redone with runs.
bool PieceDecoder::add_all(const Piece& piece, bool keep_runs) {
  result_->runs.size = 0;
  result_->runs.has_overflowed = false;
  result_->strides.clear();
  result_->items.clear();
  first_runs_.clear();
  suspect_files_.clear();
  ran_assumed_code_.clear();
  owner_ = {};
  unusual_ = placement_.segments.data();
  open_batch_ = items_at_skip_ = 0;
  skipped_time_ = {};
  add_start(piece);

  std::span<const TraceEvent> events = scanned_.scan.events;
  const std::vector<UntracedSpan> all_untraced =
      untraced_spans_in(timeline_, config_, *trace_, *stretch_, scanned_);
  std::span<const UntracedSpan> untraced = all_untraced;
  std::span<const PartialTrace> partials = trace_->partial_after(scanned_.begin);
  is_unbroken_ = skips_events_ && untraced.empty() && !loses_trace(piece) &&
                 std::ranges::none_of(events, [](const TraceEvent& event) {
                   return std::holds_alternative<GapCause>(event.what);
                 });
  const auto add_losses = [&](std::uint64_t offset) {
    for (; !partials.empty() && partials[0].end <= offset; partials = partials.subspan(1)) {
      add_gap({.place = place_at(partials[0].end, last_time()), .cause = GapCause::trace_partial});
    }
    for (; !untraced.empty() && untraced[0].offset <= offset; untraced = untraced.subspan(1)) {
      add_untraced_span(untraced[0]);
    }
  };
  const bool has_losses = !partials.empty() || !untraced.empty();
  const auto add_losses_up_to = [&](std::uint64_t offset) {
    if (has_losses) [[unlikely]]
      add_losses(offset);
  };
  const auto add_found = [&](const TraceEvent& event, const PlacedSegment* next) {
    if (event.owner != TraceEvent::Owner::previous) add_losses_up_to(event.offset);
    if (can_skip(event)) {
      skip_event(event.time);
    } else {
      add_event(event, next);
    }
  };
  // Adds what lies before the scanned segment with this index, or after the last.
  const auto add_between = [&](std::size_t index, const PlacedSegment* next) {
    const auto add_found_before = [&](std::uint64_t offset) {
      for (; !events.empty() && events[0].segments_before <= index && events[0].offset < offset;
           events = events.subspan(1)) {
        add_found(events[0], next);
      }
    };
    const Segment* const after = scanned_.scan.segments.data() + index;
    if (index != 0 && after[-1].end_kind == Segment::End::disabled && !after[-1].enters_guest) {
      add_found_before(after[-1].end_offset);
      add_disabled(after[-1]);
    }
    if (next != nullptr && after->start_kind == Segment::Start::enabled) {
      const std::uint64_t offset = scanned_.scan.base + after->opened_at;
      add_found_before(offset);
      add_losses_up_to(offset);
      add_enabled(*after, *next);
    }
    add_found_before(UINT64_MAX);
  };

  WalkState at;
  std::size_t begun = 0;  // scanned segments
  for (std::span<const PlacedSegment> next = placement_.segments; !next.empty();) {
    const PlacedSegment& placed = next.front();
    next = next.subspan(1);
    if (placed.scan_index == begun) add_between(begun++, &placed);
    add_losses_up_to(placed.segment.offset);
    if (!add_segment(placed, at, keep_runs)) return false;
    if (keep_runs || open_batch_ == 0 || open_batch_ != result_->items.size()) continue;
    const std::size_t before_event = events.empty() ? SIZE_MAX : events[0].segments_before - begun;
    const std::size_t joined =
        join_system_calls(next.first(std::min(next.size(), before_event)), at);
    next = next.subspan(joined);
    begun += joined;
  }
  add_between(begun, nullptr);
  add_losses_up_to(scanned_.end);
  add_end(piece);
  return true;
}

PieceDecoder::Owner PieceDecoder::owner_in(const Slice* slice, const ThreadLife* life, Tick tick,
                                           Time time) const {
  if (slice != nullptr) tick = std::max(tick, slice->begin);
  if (slice != nullptr && time != Time{}) time = std::max(time, slice->not_before);
  return {slice, life, life != nullptr ? life->at(tick) : Thread{}, tick,
          std::max(time, timeline_.time_of(tick))};
}

void PieceDecoder::set_owner(const PlacedSegment& placed) {
  const Attribution& attribution = placed.attribution;
  // Constructed in place, since reading a copy back would stall.
  new (&owner_) Owner(owner_in(attribution.slice, attribution.thread, attribution.tick,
                               timeline_.timed ? placed.segment.earliest : placed.segment.time));
}

Interval PieceDecoder::interval_at(std::uint64_t offset, Time earliest, Time latest) const {
  offset = std::min(offset, std::max(stretch_->begin + 1, stretch_->end) - 1);
  return interval_of(timeline_, config_, *trace_, *stretch_, offset, offset, earliest, latest,
                     latest);
}

// The owner of something outside any segment. It has a thread only if just one is possible.
PieceDecoder::Owner PieceDecoder::owner_during(const Interval& when, Time time,
                                               bool in_user_code) const {
  const Slice* slice = only_slice_during(trace_->schedule(), when, in_user_code);
  return owner_in(slice, slice != nullptr ? slice->thread : nullptr, when.earliest, time);
}

// For the moment of a timestamp.
PieceDecoder::Owner PieceDecoder::owner_at(std::uint64_t offset, Time time) const {
  return owner_during(interval_at(offset, time, time != Time{} ? time : end_of_time), time, false);
}

Time PieceDecoder::last_time() const {
  const Time time = std::max(
      skipped_time_, result_->items.empty() ? Time{} : place_of(result_->items.back().item).time);
  return result_->runs.size != 0 ? std::max(time, result_->runs.from(0).back().time) : time;
}

Place PieceDecoder::place_at(std::uint64_t offset, Time time) const {
  return {owner_.thread, trace_->schedule().buffer.cpu, std::max(time, owner_.order), buffer_,
          offset};
}

void PieceDecoder::select_last(bool wanted) {
  DecodedItem& decoded = result_->items.back();
  decoded.wanted =
      wanted && (owner_.slice == nullptr ||
                 selection_.is_in_last_bytes(*owner_.slice, place_of(decoded.item).offset));
}

// In missing code, flow is lost again at each TIP. Such repeats are reported as one gap.
void PieceDecoder::add_gap(Gap gap) {
  const auto& items = result_->items;
  const auto* last = items.empty() ? nullptr : std::get_if<Gap>(&items.back().item);
  if (last != nullptr && last->cause == gap.cause && last->file == gap.file &&
      items.back().slice == owner_.slice && items.back().thread == owner_.life) {
    return;
  }
  const bool wanted = selection_.wants(gap.place, true);
  Gap& added = add<Gap>(gap.place.offset, gap.place.time);
  added = std::move(gap);
  select_last(wanted);
}

std::optional<GapCause> PieceDecoder::loss_after(const Piece& piece) const {
  if (scanned_.over_limit) return GapCause::over_limit;
  // If the last piece has no PSB, the one before it has run to the end.
  const bool scanned_to_end = scanned_.end == stretch_->end && scanned_.begin != scanned_.end;
  if (stretch_->after) {
    const bool no_psb_at_all = piece.end == stretch_->end && scanned_.begin == scanned_.end &&
                               !trace_->start_of({piece.stretch, stretch_->begin, stretch_->end});
    if (scanned_to_end || no_psb_at_all) return stretch_->after;
  } else if (scanned_to_end && scanned_.still_tracing) {
    return GapCause::trace_cut;
  }
  return {};
}

}  // namespace ptsb::flow
