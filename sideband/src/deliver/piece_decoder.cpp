#include "deliver/piece_decoder.hpp"

#include <algorithm>

#include "place/doubt.hpp"

namespace ptsb::flow {

void PieceDecoder::decode(std::uint32_t buffer, const Piece& piece, DecodedPiece& result) {
  buffer_ = buffer;
  trace_ = &traces_[buffer];
  stretch_ = &trace_->stretches()[piece.stretch];
  result_ = &result;
  scanner_.scan(*trace_, piece, scanned_);
  placer_.place(*trace_, piece, scanned_, placement_);
  const Scan& scan = scanned_.scan;
  const FlowOptions& options = selection_.options();
  if (!add_all(piece, !options.counts_only || options.from || options.to)) add_all(piece, true);

  auto first_run = first_runs_.begin();
  for (Entry& entry : result.entries) {
    auto* batch = std::get_if<Batch>(&entry.item);
    if (batch == nullptr) continue;
    batch->runs = {result.runs.data() + *first_run++, batch->runs.size()};
    if (batch->doubt == Doubt::none && runs_suspect_code(*batch)) batch->doubt = Doubt::mismatch;
    if (options.counts_only) batch->runs = {};
  }
  result.bytes = scanned_.end - scanned_.begin;
  result.libipt_bytes = options.walker == Walker::libipt ? result.bytes : scan.unusual_bytes;
  result.lookups = walker_.code().take_lookups();
}

// A short segment can fit the wrong file by chance, so one mismatch counts against the whole piece.
bool PieceDecoder::runs_suspect_code(const Batch& batch) const {
  return !suspects_.empty() &&
         std::any_of(batch.runs.begin(), batch.runs.end(),
                     [&](const Run& run) { return suspects_.contains(run.block->file); });
}

// False if a count-only walk must be redone with runs.
bool PieceDecoder::add_all(const Piece& piece, bool every_run) {
  result_->runs.size = 0;
  result_->entries.clear();
  first_runs_.clear();
  suspects_.clear();
  owner_ = {};
  add_start(piece);

  std::span<const Mark> marks = scanned_.scan.marks;
  const std::vector<Stoppage> all_stoppages =
      stoppages_in(timeline_, config_, *trace_, *stretch_, scanned_);
  std::span<const Stoppage> stoppages = all_stoppages;
  std::span<const PartialTrace> partials = trace_->partial_after(scanned_.begin);
  const auto add_losses_up_to = [&](std::uint64_t offset) {
    for (; !partials.empty() && partials[0].end <= offset; partials = partials.subspan(1)) {
      add_gap({.place = place(partials[0].end, last_time()), .cause = GapCause::trace_partial});
    }
    for (; !stoppages.empty() && stoppages[0].offset <= offset; stoppages = stoppages.subspan(1)) {
      add_stoppage(stoppages[0]);
    }
  };
  const auto add_all_before = [&](const Part* next) {
    for (; !marks.empty() && (next == nullptr || marks[0].position <= next->scanned);
         marks = marks.subspan(1)) {
      if (marks[0].owner != Mark::Owner::previous) add_losses_up_to(marks[0].offset);
      add_mark(marks[0], next);
    }
    add_losses_up_to(next != nullptr ? next->segment.offset : scanned_.end);
  };

  Position at;
  for (const Part& part : placement_.parts) {
    add_all_before(&part);
    if (!add_part(part, at, every_run)) return false;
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

PieceDecoder::Owner PieceDecoder::owner_of(const Part& part) const {
  const Attribution& attribution = part.attribution;
  return owner_in(attribution.slice, attribution.thread, attribution.tick,
                  timeline_.timed ? part.segment.earliest : part.segment.time);
}

// For a place outside any segment: a thread only if there is no other.
PieceDecoder::Owner PieceDecoder::owner_at(std::uint64_t offset, Time time) const {
  offset = std::min(offset, std::max(stretch_->begin + 1, stretch_->end) - 1);
  const Interval when = interval_of(timeline_, config_, *trace_, *stretch_, offset, offset, time,
                                    time != Time{} ? time : end_of_time);
  const Slice* found = nullptr;
  for (const Slice& slice : slices_during(trace_->schedule(), when.earliest, when.latest_begin)) {
    if (std::min(slice.latest, slice.stopped) <= when.earliest) continue;
    if (slice.thread != nullptr && !slice.thread->traced) continue;
    if (found != nullptr) return owner_in(nullptr, nullptr, when.earliest, time);
    found = &slice;
  }
  return owner_in(found, found != nullptr ? found->thread : nullptr, when.earliest, time);
}

Time PieceDecoder::last_time() const {
  const Time time = result_->entries.empty() ? Time{} : place_of(result_->entries.back().item).time;
  return result_->runs.size != 0 ? std::max(time, result_->runs.from(0).back().time) : time;
}

Place PieceDecoder::place(std::uint64_t offset, Time time) const {
  return {owner_.thread, trace_->schedule().buffer.cpu, std::max(time, owner_.order), buffer_,
          offset};
}

void PieceDecoder::add(Item item, bool wanted) {
  wanted = wanted && (owner_.slice == nullptr ||
                      selection_.is_late_enough(*owner_.slice, place_of(item).offset));
  result_->entries.push_back(
      {std::move(item), owner_.order, owner_.tick, owner_.slice, owner_.life, wanted});
}

// Flow in missing code is lost anew at each address that the trace names. That is one gap.
void PieceDecoder::add_gap(Gap gap) {
  const auto& entries = result_->entries;
  const auto* last = entries.empty() ? nullptr : std::get_if<Gap>(&entries.back().item);
  if (last != nullptr && last->cause == gap.cause && last->file == gap.file &&
      entries.back().slice == owner_.slice && entries.back().thread == owner_.life) {
    return;
  }
  const bool wanted = selection_.wants(gap.place, true);
  add(std::move(gap), wanted);
}

void PieceDecoder::add_start(const Piece& piece) {
  if (piece.stretch != 0 || piece.begin != stretch_->begin) return;
  const std::optional<GapCause> cause = stretch_->before;
  if (!cause && trace_->starts_with_psb(*stretch_)) return;
  owner_ = placement_.parts.empty() ? owner_at(piece.begin, {}) : owner_of(placement_.parts[0]);
  add_gap({.place = place(piece.begin, {}),
           .cause = cause.value_or(GapCause::trace_missing),
           .detail = cause ? "" : "the trace does not start with a PSB"});
}

void PieceDecoder::add_end(const Piece& piece) {
  // If the last piece has no PSB, the one before it has run to the end.
  const bool scanned_to_end = scanned_.end == stretch_->end && scanned_.begin != scanned_.end;
  std::optional<GapCause> cause;
  if (scanned_.over_limit) {
    cause = GapCause::over_limit;
  } else if (stretch_->after) {
    const bool no_psb_at_all = piece.end == stretch_->end && scanned_.begin == scanned_.end &&
                               !trace_->start_of({piece.stretch, stretch_->begin, stretch_->end});
    if (scanned_to_end || no_psb_at_all) cause = stretch_->after;
  } else if (scanned_to_end && scanned_.ends_tracing) {
    cause = GapCause::trace_cut;
  }
  if (!cause) return;
  // With tracing off at the end, the CPU may have gone to another thread since the last segment.
  const Time stamp = scanned_.scan.last_stamp;
  const Owner then = scanned_.ends_tracing ? Owner{} : owner_at(scanned_.end, stamp);
  if (!scanned_.ends_tracing && (placement_.parts.empty() || then.slice > owner_.slice))
    owner_ = then;
  if (timeline_.timed) owner_.tick = std::max(owner_.tick, Tick{raw(stamp)});
  add_gap({.place = place(scanned_.end, last_time()), .cause = *cause});
}

// Holes finds the threads that it hit, from a gap and an event that no one else sees.
void PieceDecoder::add_stoppage(const Stoppage& stoppage) {
  const Owner before = std::exchange(owner_, owner_in(nullptr, nullptr, stoppage.from, {}));
  add(Gap{.place = place(stoppage.offset, {}), .cause = stoppage.cause}, false);
  if (stoppage.until != last_tick) {
    owner_ = owner_in(nullptr, nullptr, stoppage.until, {});
    add(Event{.place = place(stoppage.offset, {}), .kind = Event::Kind::enabled}, false);
  }
  owner_ = before;
}

void PieceDecoder::add_mark(const Mark& mark, const Part* next) {
  if (mark.owner == Mark::Owner::next && next != nullptr) {
    owner_ = owner_of(*next);
  } else if (mark.owner != Mark::Owner::previous) {
    owner_ = owner_at(mark.offset, mark.time);
  }
  const Place where = place(mark.offset, mark.time);
  if (const auto* cause = std::get_if<GapCause>(&mark.what)) {
    return add_gap({.place = where, .cause = *cause, .detail = std::string(mark.detail)});
  }
  Event event{where, std::get<Event::Kind>(mark.what), mark.from, mark.to, mark.value};
  if (event.kind == Event::Kind::ptwrite && !event.from && !result_->entries.empty() &&
      std::holds_alternative<Batch>(result_->entries.back().item)) {
    const Run& last = result_->runs.from(0).back();
    event.from = last.address + (last.block->size - last.block->lengths[last.block->count - 1U]);
  }
  add(std::move(event), selection_.wants(where, false));
}

bool PieceDecoder::add_part(const Part& part, Position& at, bool every_run) {
  const auto& [segment, scanned, attribution] = part;
  owner_ = owner_of(part);
  at.time = std::max(at.time, owner_.order);
  const bool inherits_tnt = segment.entry == Segment::Entry::flows_on && at.bit_count != 0;
  const Doubt from_placement = placement_doubt(part, inherits_tnt ? &part - 1 : nullptr);
  const Walked& walked = walker_.walk(scanned_.scan, segment, attribution.code,
                                      selection_.options().walker, at, result_->runs, every_run);
  if (walked.mismatched && !every_run) return false;
  // Otherwise there is a likelier cause than the file.
  const bool blames_code = !segment.damaged && from_placement == Doubt::none;
  if (!segment.damaged) suspects_.insert(walked.suspects.begin(), walked.suspects.end());
  const Doubt doubt = flow_doubt(part, from_placement, walked.mismatched);
  for (const Leg& leg : walked.legs) {
    add_runs(part, leg, doubt);
    if (leg.fault) add_fault(part, *leg.fault, blames_code);
  }
  if (!walked.cycle.empty()) {
    add_gap({place(segment.end_offset, at.time),
             GapCause::uncounted_cycle,
             segment.end,
             walked.cycle[0].block->file->name,
             {},
             walked.cycle});
  }
  return true;
}

void PieceDecoder::add_fault(const Part& part, const Fault& fault, bool blames_code) {
  Gap gap{place(fault.offset, fault.time), fault.cause, fault.address};
  if (fault.missing != nullptr) {
    gap.file = fault.missing->file;
    gap.detail = fault.missing->detail;
  }
  if (blames_code && fault.misfit != nullptr) gap.file = fault.misfit->name;
  if (!part.segment.kernel && owner_.life == nullptr) {
    gap.cause = GapCause::no_thread;
  } else if (part.attribution.doubt == Doubt::sideband_lost) {
    blame_missing_records(gap, "records were lost before this");
  }
  add_gap(std::move(gap));
}

// Placement cuts uncertain flow finely, and a listing encloses each batch in two lines.
bool PieceDecoder::joins_uncertain_batch(const Batch& batch, std::size_t first_run,
                                         const Attribution& attribution) {
  if (batch.doubt == Doubt::none || result_->entries.empty()) return false;
  Entry& entry = result_->entries.back();
  auto* last = std::get_if<Batch>(&entry.item);
  if (last == nullptr || !entry.wanted || last->doubt != batch.doubt ||
      last->kernel != batch.kernel || entry.slice != owner_.slice || entry.thread != owner_.life ||
      entry.program != attribution.code.program || last->place.thread.comm != owner_.thread.comm ||
      last->next != batch.runs.front().address ||
      first_runs_.back() + last->runs.size() != first_run) {
    return false;
  }
  last->runs = result_->runs.from(first_runs_.back()).first(last->runs.size() + batch.runs.size());
  last->instructions += batch.instructions;
  last->next = batch.next;
  return true;
}

void PieceDecoder::add_runs(const Part& part, Leg leg, Doubt doubt) {
  std::span<const Run> runs(result_->runs.data() + leg.first_run, leg.end_run - leg.first_run);
  if (runs.empty()) return;
  const Address begin = runs.front().address;
  const Run& last_run = runs.back();
  const Departure departure = last_run.block->ending == Ending::far_call
                                  ? Departure{last_run.address + last_run.block->size}
                                  : Departure{leg.next};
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
      if (last != runs.end()) leg.next = last->address;
      leg.first_run += static_cast<std::size_t>(first - runs.begin());
      runs = {first, last};
      leg.instructions = instructions_in(runs);
    }
  }
  const Batch batch{place(leg.offset, runs.front().time),
                    runs,
                    leg.instructions,
                    leg.next,
                    doubt,
                    part.segment.kernel};
  if (wanted && joins_uncertain_batch(batch, leg.first_run, part.attribution)) return;
  first_runs_.push_back(leg.first_run);
  add(batch, wanted);
  Entry& entry = result_->entries.back();
  entry.rule = part.attribution.rule;
  entry.rival = part.attribution.rival;
  entry.program = part.attribution.code.program;
  entry.begin = begin;
  entry.departure = departure;
}

}  // namespace ptsb::flow
