#include "deliver/piece_decoder.hpp"

#include <algorithm>
#include <new>

#include "deliver/lone_events.hpp"
#include "deliver/moved_code.hpp"
#include "deliver/software_interrupts.hpp"
#include "place/doubt.hpp"

namespace ptsb::flow {
namespace {

// A piece with more than these keeps only the runs of its short segments.
constexpr std::size_t most_runs_kept = 1 << 19;
constexpr std::uint64_t instructions_of_short_segment = 256;

}  // namespace

void PieceDecoder::decode(std::uint32_t buffer, const Piece& piece, bool skips_events,
                          DecodedPiece& result) {
  skips_events_ = skips_events;
  buffer_ = buffer;
  trace_ = &traces_[buffer];
  stretch_ = &trace_->stretches()[piece.stretch];
  result_ = &result;
  scanner_.scan(*trace_, piece, scanned_);
  placer_.place(*trace_, piece, scanned_, placement_);
  const FlowOptions& options = selection_.options();
  // If the last piece needed its runs, this one is likely to.
  const bool keep_runs = std::exchange(needs_runs_, false) || !options.counts_only ||
                         options.from || options.to || loses_trace(piece);
  const bool may_count =
      !options.from && !options.to && options.walker == Walker::graph && config_.has_tnt;
  const auto add_all_within = [&](std::size_t most_runs) {
    result.runs.limit = most_runs;
    if (!add_all(piece, keep_runs)) add_all(piece, true);
    return !result.runs.has_overflowed;
  };
  counts_long_segments_ = false;
  if (!add_all_within(may_count ? most_runs_kept : RunBuffer::most) && may_count) {
    counts_long_segments_ = true;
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
  result_->items.clear();
  first_runs_.clear();
  suspect_files_.clear();
  ran_assumed_code_.clear();
  owner_ = {};
  skipped_time_ = {};
  add_start(piece);

  std::span<const TraceEvent> events = scanned_.scan.events;
  const std::vector<UntracedSpan> all_untraced =
      untraced_spans_in(timeline_, config_, *trace_, *stretch_, scanned_);
  std::span<const UntracedSpan> untraced = all_untraced;
  std::span<const PartialTrace> partials = trace_->partial_after(scanned_.begin);
  const auto add_losses_up_to = [&](std::uint64_t offset) {
    for (; !partials.empty() && partials[0].end <= offset; partials = partials.subspan(1)) {
      add_gap({.place = place_at(partials[0].end, last_time()), .cause = GapCause::trace_partial});
    }
    for (; !untraced.empty() && untraced[0].offset <= offset; untraced = untraced.subspan(1)) {
      add_untraced_span(untraced[0]);
    }
  };
  const auto add_all_before = [&](const PlacedSegment* next) {
    for (; !events.empty() && (next == nullptr || events[0].segments_before <= next->scan_index);
         events = events.subspan(1)) {
      if (events[0].owner != TraceEvent::Owner::previous) add_losses_up_to(events[0].offset);
      if (skips_events_ && can_skip(events[0], next)) {
        skipped_time_ = std::max(events[0].time, owner_.order);
      } else {
        add_event(events[0], next);
      }
    }
    add_losses_up_to(next != nullptr ? next->segment.offset : scanned_.end);
  };

  WalkState at;
  for (const PlacedSegment& placed : placement_.segments) {
    add_all_before(&placed);
    if (!add_segment(placed, at, keep_runs)) return false;
  }
  add_all_before(nullptr);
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

// The item is filled in where it stays: moving a variant costs as much as walking a short segment.
template <class Kind>
Kind& PieceDecoder::add(std::uint64_t offset, Time time) {
  DecodedItem& decoded = result_->items.emplace_back(std::in_place_type<Kind>);
  decoded.order = owner_.order;
  decoded.tick = owner_.tick;
  decoded.slice = owner_.slice;
  decoded.thread = owner_.life;
  skipped_time_ = {};
  Kind& item = *std::get_if<Kind>(&decoded.item);
  new (&item.place) Place(place_at(offset, time));
  return item;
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

// Merging learns nothing from tracing being disabled or enabled right after flow.
bool PieceDecoder::can_skip(const TraceEvent& found, const PlacedSegment* next) const {
  const auto* kind = std::get_if<Event::Kind>(&found.what);
  if (kind == nullptr || result_->items.empty() ||
      !std::holds_alternative<Batch>(result_->items.back().item))
    return false;
  return *kind == Event::Kind::disabled
             ? found.owner == TraceEvent::Owner::previous
             : *kind == Event::Kind::enabled && found.owner == TraceEvent::Owner::next &&
                   next != nullptr;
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
  const bool follows_batch =
      !result_->items.empty() && std::holds_alternative<Batch>(result_->items.back().item);
  Event& event = add<Event>(found.offset, found.time);
  event.to = found.to;
  event.kind = at_fup.ran ? Event::Kind::disabled : *kind;
  if (!at_fup.ran) {
    event.from = found.from;
    event.value = found.value;
  }
  if (is_ptwrite && alone) {
    if (event.from) find_code_of(event, *alone);
  } else if (is_ptwrite && !event.from && follows_batch) {
    const Run& last = result_->runs.from(0).back();
    event.from = last.address + (last.block->size - last.block->lengths[last.block->count - 1U]);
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
  const CodeCursor::Range range = code.range_at(*event.from);
  if (range.section == nullptr) return;
  event.file = &range.section->file;
  event.file_offset = range.section->offset + (*event.from - range.begin);
}

bool PieceDecoder::may_end_in_mremap(const Block* block) {
  return block->ending == Ending::far_call &&
         mremap_blocks_.get(block, {}, [&] { return flow::may_end_in_mremap(*block); });
}

// Null, with nothing changed, if the segment is short or if only its runs can show what happened.
std::unique_ptr<UnwalkedSegment> PieceDecoder::count_if_long(const Segment& segment,
                                                             const CodeView& code, WalkState& at) {
  if (!(segment.begin || at.address) || at.is_guess ||
      (at.overtaken_by | segment.overtaken_by) != 0)
    return {};
  RunBuffer& runs = result_->runs;
  const std::size_t first_run = runs.size;
  WalkState after = at;
  const WalkResult& counted =
      walker_.walk(scanned_.scan, segment, code, {.keep_runs = false}, after, runs);
  if (counted.sequences.size() != 1 || counted.sequences[0].error ||
      counted.sequences[0].instructions <= instructions_of_short_segment ||
      may_end_in_mremap(runs.from(0).back().block)) {
    runs.size = first_run;
    return {};
  }
  return std::make_unique<UnwalkedSegment>(segment, code, std::exchange(at, after));
}

bool PieceDecoder::add_segment(const PlacedSegment& placed, WalkState& at, bool keep_runs) {
  const auto& [segment, scan_index, attribution] = placed;
  set_owner(placed);
  at.time = std::max(at.time, owner_.order);
  const bool inherits_tnt = segment.start_kind == Segment::Start::continues && at.tnt_count != 0;
  const Doubt from_placement = placement_doubt(placed, inherits_tnt ? &placed - 1 : nullptr);
  const BlockNode* interrupted = walker_.interrupted_block(segment, attribution.code);
  const BlockNode* interrupted_int =
      interrupted != nullptr && interrupted->count == 1 && interrupted->is_software_interrupt
          ? interrupted
          : nullptr;
  const auto from_here =
      std::span(placement_.segments)
          .subspan(static_cast<std::size_t>(&placed - placement_.segments.data()));
  std::optional<Segment> with_int;
  if (interrupted_int != nullptr && resumes_after_int(from_here, interrupted_int->size)) {
    with_int.emplace(segment).then_int = true;
  }
  const Segment& to_walk = with_int ? *with_int : segment;
  std::unique_ptr<UnwalkedSegment> unwalked;
  if (keep_runs && counts_long_segments_) unwalked = count_if_long(to_walk, attribution.code, at);
  WalkResult& walked =
      unwalked ? walker_.last_result()
               : walker_.walk(scanned_.scan, to_walk, attribution.code,
                              {selection_.options().walker, keep_runs, true}, at, result_->runs);
  needs_runs_ = needs_runs_ || walked.mismatched;
  if (walked.mismatched && !keep_runs) return false;
  // Damage or uncertain placement is a likelier cause of a mismatch than the file.
  const bool blames_file = !segment.damaged && from_placement == Doubt::none;
  if (!segment.damaged)
    suspect_files_.insert(walked.suspect_files.begin(), walked.suspect_files.end());
  // Calls in code that may be wrong stay on the return stack until the next PSB.
  if (segment.after_psb) ran_assumed_code_.clear();
  if (walker_.code().dependence().assumed) ran_assumed_code_.insert(attribution.thread);
  const Doubt doubt = flow_doubt(placed, from_placement, walked.mismatched,
                                 ran_assumed_code_.contains(attribution.thread));
  const bool reached_end = !walked.sequences.empty() && !walked.sequences.back().error;
  at_fup_ = {walked.ran_at_fup, reached_end && !walked.ran_at_fup ? interrupted_int : nullptr,
             doubt, interrupted};
  for (RunSequence& sequence : walked.sequences) {
    if (walked.ran_at_fup && sequence.end_run == result_->runs.size && from_here.size() > 1 &&
        from_here[1].segment.start_kind == Segment::Start::continues) {
      sequence.next = from_here[1].segment.begin;
    }
    add_runs(placed, sequence, doubt != Doubt::none ? doubt : sequence.doubt, unwalked);
    if (sequence.error) add_walk_error(placed, *sequence.error, blames_file);
  }
  if (reached_end && walked.sequences.back().instructions != 0 && !segment.kernel &&
      may_end_in_mremap(result_->runs.from(0).back().block)) {
    needs_runs_ = true;
    if (!keep_runs) return false;
    result_->items.back().mremap = own_mremap(result_->runs.from(0), at.stack, attribution.code);
  }
  if (!walked.cycle.empty()) {
    add_gap({place_at(segment.end_offset, at.time),
             GapCause::uncounted_cycle,
             segment.end,
             walked.cycle[0].block->file->name,
             {},
             walked.cycle});
  }
  return true;
}

void PieceDecoder::add_walk_error(const PlacedSegment& placed, const WalkError& error,
                                  bool blames_file) {
  Gap gap{place_at(error.offset, error.time), error.cause, error.address};
  if (error.missing != nullptr) {
    gap.file = error.missing->file;
    gap.detail = error.missing->detail;
  }
  if (blames_file && error.mismatched_file != nullptr) gap.file = error.mismatched_file->name;
  if (!placed.segment.kernel && owner_.life == nullptr) {
    gap.cause = GapCause::no_thread;
  } else if (placed.attribution.doubt == Doubt::sideband_lost) {
    blame_missing_records(gap, "records were lost before this");
  }
  add_gap(std::move(gap));
}

// Appends the last batch to the one before if it continues it with the same doubt. Placement cuts
// uncertain flow finely, and a listing would mark the start and end of every batch.
void PieceDecoder::join_uncertain_batches() {
  auto& items = result_->items;
  if (items.size() < 2) return;
  const DecodedItem &earlier = items.end()[-2], &later = items.back();
  auto* const first = std::get_if<Batch>(&items.end()[-2].item);
  const Batch& second = std::get<Batch>(later.item);
  if (first == nullptr || !earlier.wanted || !later.wanted || earlier.unwalked || later.unwalked ||
      earlier.mremap != Mremap::none || first->doubt != second.doubt ||
      first->kernel != second.kernel || earlier.slice != later.slice ||
      earlier.thread != later.thread || earlier.program != later.program ||
      first->place.thread.comm != second.place.thread.comm ||
      first->next != second.runs.front().address ||
      first_runs_.end()[-2] + first->runs.size() != first_runs_.back()) {
    return;
  }
  first_runs_.pop_back();
  first->runs =
      result_->runs.from(first_runs_.back()).first(first->runs.size() + second.runs.size());
  first->instructions += second.instructions;
  first->next = second.next;
  first->next_file = second.next_file;
  first->next_offset = second.next_offset;
  items.pop_back();
}

void PieceDecoder::add_runs(const PlacedSegment& placed, const RunSequence& sequence, Doubt doubt,
                            std::unique_ptr<UnwalkedSegment>& unwalked) {
  std::span<const Run> runs(result_->runs.data() + sequence.first_run,
                            sequence.end_run - sequence.first_run);
  if (runs.empty()) return;
  const Address begin = runs.front().address;
  const Run& last_run = runs.back();
  std::uint64_t instructions = sequence.instructions;
  const FlowOptions& options = selection_.options();
  bool wanted = selection_.wants(owner_.thread);
  if (wanted && (options.from || options.to)) {
    const auto first = std::partition_point(runs.begin(), runs.end(), [&](const Run& run) {
      return run.time < options.from.value_or(Time{});
    });
    const auto last = std::partition_point(first, runs.end(), [&](const Run& run) {
      return run.time <= options.to.value_or(end_of_time);
    });
    wanted = first != last;
    if (wanted) {
      runs = {first, last};
      instructions = instructions_in(runs);
    }
  }
  Batch& batch = add<Batch>(sequence.offset, runs.front().time);
  batch.runs = runs;
  batch.instructions = instructions;
  batch.next = sequence.next;
  if (runs.data() + runs.size() != &last_run + 1) batch.next = runs.data()[runs.size()].address;
  const std::optional<Address>& next = batch.next;
  batch.doubt = doubt;
  batch.kernel = placed.segment.kernel;
  if (owner_.slice != nullptr) batch.off_cpu = owner_.slice->off_cpu_before;
  const bool leaves =
      placed.segment.end_kind == Segment::End::disabled && next == placed.segment.end;
  if (!options.counts_only && next && is_kernel(*next) == batch.kernel && !leaves)
    find_next_code(walker_.code(), batch);
  select_last(wanted);
  first_runs_.push_back(static_cast<std::size_t>(runs.data() - result_->runs.data()));
  DecodedItem& decoded = result_->items.back();
  decoded.rule = placed.attribution.rule;
  decoded.runner_up = placed.attribution.runner_up;
  decoded.program = placed.attribution.code.program;
  decoded.mapped_version = placed.attribution.code.versions[mapped_layer];
  decoded.begin = begin;
  decoded.unwalked = std::move(unwalked);
  if (last_run.block->ending == Ending::far_call) {
    decoded.resume.address = last_run.address + last_run.block->size;
  } else {
    decoded.resume.address = sequence.next;
  }
  if (doubt != Doubt::none) join_uncertain_batches();
}

}  // namespace ptsb::flow
