#include "flow/deliver/piece_decoder.hpp"

#include <algorithm>

namespace ptsb::flow {

std::uint64_t instructions_in(std::span<const Run> runs) {
  std::uint64_t count = 0;
  for (const Run& run : runs) count += run.block->count;
  return count;
}

const Place& place_of(const Item& item) {
  return std::visit([](const auto& any) -> const Place& { return any.place; }, item);
}

void PieceDecoder::decode(std::uint32_t buffer, const Piece& piece, DecodedPiece& result) {
  buffer_ = buffer;
  stream_ = &parts_.streams[buffer];
  stretch_ = &stream_->stretches()[piece.stretch];
  result_ = &result;
  placer_.place(*stream_, piece, piece_);
  const Scan& scan = piece_.scan;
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
  result.bytes = piece_.end - piece_.begin;
  result.libipt_bytes = options.walker == Walker::libipt ? result.bytes : scan.unusual_bytes;
}

// A short segment can fit the wrong file by chance, so one mismatch counts against the whole piece.
bool PieceDecoder::runs_suspect_code(const Batch& batch) const {
  return !suspects_.empty() &&
         std::any_of(batch.runs.begin(), batch.runs.end(),
                     [&](const Run& run) { return suspects_.contains(run.block->file); });
}

// Whether the runs that were kept were enough.
bool PieceDecoder::add_all(const Piece& piece, bool every_run) {
  const Scan& scan = piece_.scan;
  result_->runs.size = 0;
  result_->entries.clear();
  first_runs_.clear();
  suspects_.clear();
  add_start(piece);
  Position at;
  auto mark = scan.marks.begin();
  for (std::size_t index = 0; index <= scan.segments.size(); ++index) {
    for (; mark != scan.marks.end() && mark->position == index; ++mark) add_mark(*mark);
    if (index < scan.segments.size() && !add_segment(index, at, every_run)) return false;
  }
  add_end(piece);
  return true;
}

PieceDecoder::Owner PieceDecoder::owner_in(const Stint* stint, Tick tick, Time time) const {
  if (stint != nullptr) tick = std::max(tick, stint->begin);
  if (stint != nullptr && time != Time{}) time = std::max(time, stint->not_before);
  const bool known = stint != nullptr && stint->thread != nullptr;
  return {stint, known ? stint->thread->at(tick) : Thread{}, tick,
          std::max(time, parts_.timeline->time_of(tick))};
}

PieceDecoder::Owner PieceDecoder::owner_of(std::size_t segment) const {
  const Placed& placed = piece_.placed[segment];
  const Segment& scanned = piece_.scan.segments[segment];
  return owner_in(placed.context.stint, placed.tick(scanned),
                  parts_.timeline->timed ? scanned.earliest : scanned.time);
}

// For a place outside any segment: a thread only if there is no other.
PieceDecoder::Owner PieceDecoder::owner_at(std::uint64_t offset, Time time) const {
  offset = std::min(offset, std::max(stretch_->begin + 1, stretch_->end) - 1);
  const Interval when = placer_.finder().interval(*stream_, *stretch_, offset, offset, time,
                                                  time != Time{} ? time : end_of_time, end_of_time);
  const Stint* found = nullptr;
  for (const Stint& stint : stints_during(stream_->lane(), when.earliest, when.latest_begin)) {
    if (stint.begin > when.latest_begin || stint.end <= when.earliest) continue;
    if (found != nullptr) return owner_in(nullptr, when.earliest, time);
    found = &stint;
  }
  return owner_in(found, when.earliest, time);
}

Place PieceDecoder::place(std::uint64_t offset, Time time) const {
  return {owner_.thread, stream_->lane().ring.cpu, std::max(time, owner_.order), buffer_, offset};
}

void PieceDecoder::add(Item item, bool wanted) {
  wanted = wanted && (owner_.stint == nullptr ||
                      selection_.is_late_enough(*owner_.stint, place_of(item).offset));
  result_->entries.push_back({std::move(item), owner_.order, owner_.tick, owner_.stint, wanted});
}

// Flow in missing code is lost anew at each address that the trace names. That is one gap.
void PieceDecoder::add_gap(Gap gap) {
  const auto& entries = result_->entries;
  const auto* last = entries.empty() ? nullptr : std::get_if<Gap>(&entries.back().item);
  if (last != nullptr && last->cause == gap.cause && last->file == gap.file &&
      entries.back().stint == owner_.stint) {
    return;
  }
  const bool wanted = selection_.wants(gap.place, true);
  add(std::move(gap), wanted);
}

void PieceDecoder::add_start(const Piece& piece) {
  if (piece.stretch != 0 || piece.begin != stretch_->begin) return;
  const std::optional<GapCause> cause = stretch_->before;
  if (!cause && stream_->starts_with_psb(*stretch_)) return;
  owner_ = piece_.placed.empty() ? owner_at(piece.begin, {}) : owner_of(0);
  add_gap({.place = place(piece.begin, {}),
           .cause = cause.value_or(GapCause::trace_missing),
           .detail = cause ? "" : "the trace does not start with a PSB"});
}

void PieceDecoder::add_end(const Piece& piece) {
  // If the last piece has no PSB, the one before it has run to the end.
  const bool scanned_to_end = piece_.end == stretch_->end && piece_.begin != piece_.end;
  std::optional<GapCause> cause;
  if (piece_.over_limit) {
    cause = GapCause::over_limit;
  } else if (stretch_->after) {
    const bool no_psb_at_all = piece.end == stretch_->end && piece_.begin == piece_.end &&
                               !stream_->next_psb(*stretch_, stretch_->begin, stretch_->end);
    if (scanned_to_end || no_psb_at_all) cause = stretch_->after;
  } else if (scanned_to_end && piece_.ends_tracing) {
    cause = GapCause::trace_cut;
  }
  if (!cause) return;
  Time time{};
  if (piece_.placed.empty()) {
    owner_ = owner_at(piece_.end, {});
  } else if (!result_->entries.empty()) {
    time = place_of(result_->entries.back().item).time;
    if (result_->runs.size != 0) time = std::max(time, result_->runs.from(0).back().time);
  }
  add_gap({.place = place(piece_.end, time), .cause = *cause});
}

void PieceDecoder::add_mark(const Mark& mark) {
  if (mark.owner == Mark::Owner::next && mark.position < piece_.placed.size()) {
    owner_ = owner_of(mark.position);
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

bool PieceDecoder::add_segment(std::size_t index, Position& at, bool every_run) {
  const Segment& segment = piece_.scan.segments[index];
  const Placed& placed = piece_.placed[index];
  owner_ = owner_of(index);
  at.time = std::max(at.time, owner_.order);
  segment_start_ = result_->runs.size;
  every_run = every_run || placed.jit_in_doubt || (segment.kernel && placer_.switch_address());
  // Bits that the segment before has left over are only as sure as its code.
  const bool takes_bits = segment.entry == Segment::Entry::flows_on && at.bit_count != 0;
  const Doubt inherited = takes_bits ? piece_.placed[index - 1].doubt : Doubt::none;
  const Walked& walked = walker_.walk(piece_.scan, segment, placed.context.code_for(segment),
                                      selection_.options().walker, at, result_->runs, every_run);
  if (walked.mismatched && !every_run) return false;
  Doubt doubt = walked.mismatched || segment.damaged ? Doubt::mismatch : placed.doubt;
  if (doubt == Doubt::none) doubt = inherited;
  // Otherwise there is a likelier cause than the file.
  const bool blames_code =
      !segment.damaged && placed.doubt == Doubt::none && inherited == Doubt::none;
  if (blames_code) suspects_.insert(walked.suspects.begin(), walked.suspects.end());
  for (const Leg& leg : walked.legs) {
    const std::span<const Run> runs(result_->runs.data() + leg.first_run,
                                    leg.end_run - leg.first_run);
    if (placed.jit_in_doubt && doubt == Doubt::none &&
        std::any_of(runs.begin(), runs.end(),
                    [](const Run& run) { return run.block->file->kind == CodeFile::Kind::jit; })) {
      doubt = Doubt::code;
    }
    add_leg(segment, placed, leg, doubt);
    if (!leg.fault) continue;

    const Fault& fault = *leg.fault;
    Gap gap{place(fault.offset, fault.time), fault.cause, fault.address};
    if (fault.missing != nullptr) {
      gap.file = fault.missing->file;
      gap.detail = fault.missing->detail;
    }
    if (blames_code && fault.misfit != nullptr) gap.file = fault.misfit->name;
    if (!segment.kernel && owner_.thread.serial == 0) {
      gap.cause = GapCause::no_thread;
    } else if (placed.doubt == Doubt::sideband_lost && gap.detail.empty()) {
      gap.detail = "sideband was lost before this";
    }
    add_gap(std::move(gap));
  }
  return true;
}

// With a whole CPU traced, the thread changes where the kernel's own code says so.
void PieceDecoder::add_leg(const Segment& segment, const Placed& placed, const Leg& leg,
                           Doubt doubt) {
  const auto switch_address = segment.kernel ? placer_.switch_address() : std::nullopt;
  Leg rest = leg;
  for (std::size_t i = leg.first_run; switch_address && i < leg.end_run; ++i) {
    const Run run = result_->runs.data()[i];
    // A segment that begins at the switch has been placed with the thread that follows it.
    if (run.address != switch_address || i == segment_start_) continue;
    const Stint* stint = owner_.stint;
    const Stint* last = stint != nullptr ? &stint->lane->stints.back() : nullptr;
    while (stint != last && stint[1].by_exec) ++stint;
    if (stint != last && stint[1].begin > placed.when.latest_end)
      continue;  // too early for that switch
    const std::uint64_t count =
        instructions_in({result_->runs.data() + rest.first_run, i - rest.first_run});
    add_runs(segment, {rest.first_run, i, count, rest.offset, run.address}, doubt);
    rest.first_run = i;
    rest.instructions -= count;
    owner_ = owner_in(stint != last ? stint + 1 : nullptr, owner_.tick, run.time);
  }
  add_runs(segment, rest, doubt);
}

void PieceDecoder::add_runs(const Segment& segment, Leg leg, Doubt doubt) {
  std::span<const Run> runs(result_->runs.data() + leg.first_run, leg.end_run - leg.first_run);
  if (runs.empty()) return;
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
  if (owner_.thread.serial == 0 && doubt == Doubt::none) doubt = Doubt::thread;
  first_runs_.push_back(leg.first_run);
  add(Batch{place(leg.offset, runs.front().time), runs, leg.instructions, leg.next, doubt,
            segment.kernel},
      wanted);
}

}  // namespace ptsb::flow
