// The piece decoder's part that makes events, and the gaps that lie outside any segment.
#include <algorithm>

#include "deliver/lone_events.hpp"
#include "deliver/piece_decoder.hpp"

namespace ptsb::flow {

// Adds a gap if trace is missing before the buffer's first PSB.
void PieceDecoder::add_start(const Piece& piece) {
  if (piece.stretch != 0 || piece.begin != stretch_->begin) return;
  const std::optional<GapCause> cause = stretch_->before;
  if (!cause && trace_->starts_with_psb(*stretch_)) return;
  const auto& stamps = scanned_.scan.tsc_packets;
  if (placement_.segments.empty()) {
    owner_ = owner_at(piece.begin, stamps.empty() ? Time{} : stamps[0].time);
  } else {
    set_owner(placement_.segments[0]);
  }
  add_gap({.place = place_at(piece.begin, {}),
           .cause = cause.value_or(GapCause::trace_missing),
           .detail = cause ? "" : "the trace does not start with a PSB"});
}

// Adds a gap if trace is missing after the piece.
void PieceDecoder::add_end(const Piece& piece) {
  const std::optional<GapCause> cause = loss_after(piece);
  if (!cause) return;
  // With tracing off at the end, the CPU may have gone to another thread since the last segment.
  const Time timestamp = scanned_.scan.last_timestamp;
  const Owner then = scanned_.still_tracing ? Owner{} : owner_at(scanned_.end, timestamp);
  if (!scanned_.still_tracing && (placement_.segments.empty() || then.slice > owner_.slice))
    owner_ = then;
  if (timeline_.timed) owner_.tick = std::max(owner_.tick, Tick{raw(timestamp)});
  const Time time = scanned_.still_tracing ? last_time() : std::max(last_time(), timestamp);
  add_gap({.place = place_at(scanned_.end, time), .cause = *cause});
}

// Adds a gap and an enable event that are not delivered. From them ThreadGaps finds the threads
// that ran meanwhile.
void PieceDecoder::add_untraced_span(const UntracedSpan& span) {
  const Owner before = std::exchange(owner_, owner_in(nullptr, nullptr, span.from, {}));
  add<Gap>(span.offset, {}).cause = span.cause;
  select_last(false);
  if (span.until != last_tick) {
    owner_ = owner_in(nullptr, nullptr, span.until, {});
    add<Event>(span.offset, {}).kind = Event::Kind::enabled;
    select_last(false);
  }
  owner_ = before;
}

void PieceDecoder::add_enabled(const Segment& scanned, const PlacedSegment& next) {
  if (!skips_events_ || !follows_batch()) set_owner(next);
  add_trace_switch(Event::Kind::enabled, scanned_.scan.base + scanned.opened_at, scanned.time,
                   scanned.begin);
}

void PieceDecoder::add_disabled(const Segment& scanned) {
  add_trace_switch(Event::Kind::disabled, scanned.end_offset, scanned.end_time, scanned.end);
}

// Merging learns nothing from tracing being disabled or enabled right after flow.
void PieceDecoder::add_trace_switch(Event::Kind kind, std::uint64_t offset, Time time,
                                    const std::optional<Address>& to) {
  if (skips_events_ && follows_batch()) return skip_event(time);
  Event& event = add<Event>(offset, time);
  event.kind = kind;
  event.to = to;
  select_last(selection_.wants(event.place, false));
}

// Where no trace is lost, merging needs no event after flow, except the interrupt at an INT n.
bool PieceDecoder::can_skip(const TraceEvent& found) const {
  const auto* kind = std::get_if<Event::Kind>(&found.what);
  return is_unbroken_ && kind != nullptr && follows_batch() &&
         (*kind != Event::Kind::interrupt || at_fup_.unproven_int == nullptr);
}

void PieceDecoder::add_event(const TraceEvent& found, const PlacedSegment* next) {
  const auto* kind = std::get_if<Event::Kind>(&found.what);
  const bool is_ptwrite = kind != nullptr && *kind == Event::Kind::ptwrite;
  const Owner before = owner_;
  std::optional<Interval> alone;
  if (found.owner == TraceEvent::Owner::next && next != nullptr) {
    set_owner(*next);
  } else if (found.owner != TraceEvent::Owner::previous) {
    // A CBR comes right after a timestamp.
    const bool is_stamped =
        kind != nullptr && *kind == Event::Kind::frequency && found.earliest != Time{};
    alone = interval_at(found.offset, found.earliest, is_stamped ? found.earliest : found.latest);
    owner_ = owner_during(*alone, found.time, is_ptwrite && found.from && !is_kernel(*found.from));
  }
  if (const auto* cause = std::get_if<GapCause>(&found.what)) {
    return add_gap({.place = place_at(found.offset, found.time),
                    .cause = *cause,
                    .detail = std::string(found.detail)});
  }
  const AtFup at_fup = *kind == Event::Kind::interrupt ? std::exchange(at_fup_, {}) : AtFup{};
  // It was a branch like any other, unless it left traced code.
  if (at_fup.ran && next != nullptr && next->segment.start_kind == Segment::Start::continues)
    return;
  const bool is_after_batch = follows_batch();
  Event& event = add<Event>(found.offset, found.time);
  event.to = found.to;
  event.kind = at_fup.ran ? Event::Kind::disabled : *kind;
  if (!at_fup.ran) {
    event.from = found.from;
    event.value = found.value;
  }
  if (is_ptwrite && alone) {
    if (event.from) find_code_of(event, *alone);
  } else if (is_ptwrite && !event.from && is_after_batch) {
    const Run& last = result_->runs.from(0).back();
    event.from = last.address + last.block->last_offset();
  }
  if (at_fup.block != nullptr && !at_fup.ran) {
    event.file = at_fup.block->file;
    event.file_offset = at_fup.block->offset;
  }
  select_last(selection_.wants(event.place, false));
  result_->items.back().interrupted_int = at_fup.unproven_int;
  result_->items.back().doubt = at_fup.doubt;
  // An event of no known thread must not take the gap that follows it from the last one's.
  if (alone && owner_.life == nullptr) owner_ = before;
}

void PieceDecoder::find_code_of(Event& event, const Interval& when) {
  const auto view = owner_.life != nullptr ? code_during(timeline_, *owner_.life, when, *event.from)
                                           : std::nullopt;
  if (!view) return;
  CodeCursor& code = walker_.code();
  code.select(view->for_privilege(is_kernel(*event.from)), Mode::bits64);
  std::tie(event.file, event.file_offset) = code.file_at(*event.from);
}

}  // namespace ptsb::flow
