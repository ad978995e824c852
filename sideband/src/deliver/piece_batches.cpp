// The piece decoder's part that walks a segment, and makes its batches and the gaps between them.
#include <algorithm>

#include "deliver/piece_decoder.hpp"
#include "deliver/software_interrupts.hpp"
#include "place/doubt.hpp"

namespace ptsb::flow {
namespace {

constexpr std::uint64_t instructions_of_short_segment = 256;

}  // namespace

WalkResult& PieceDecoder::walk(const Segment& segment, const CodeView& code, WalkState& at,
                               bool keep_runs) {
  if (!keep_runs && counted_.recall(segment, code, at, result_->runs, walker_.last_result())) {
    walker_.code().select(code.for_privilege(segment.kernel), segment.mode);
    return walker_.last_result();
  }
  return walker_.walk(scanned_.scan, segment, code,
                      {selection_.options().walker, keep_runs, true,
                       keeps_strides_ && !keep_runs ? &result_->strides : nullptr},
                      at, result_->runs);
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
  const BlockNode* interrupted = segment.end_kind == Segment::End::interrupted
                                     ? walker_.interrupted_block(segment, attribution.code)
                                     : nullptr;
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
      unwalked ? walker_.last_result() : walk(to_walk, attribution.code, at, keep_runs);
  needs_runs_ = needs_runs_ || walked.mismatched;
  if (walked.mismatched && !keep_runs) return false;
  // Damage or uncertain placement is a likelier cause of a mismatch than the file.
  const bool blames_file = !segment.damaged && from_placement == Doubt::none;
  if (walked.mismatched && !segment.damaged)
    suspect_files_.insert(walked.suspect_files.begin(), walked.suspect_files.end());
  // Calls in code that may be wrong stay on the return stack until the next PSB.
  if (segment.after_psb && !ran_assumed_code_.empty()) ran_assumed_code_.clear();
  if (walker_.code().dependence().assumed) ran_assumed_code_.insert(attribution.thread);
  const Doubt doubt = flow_doubt(placed, from_placement, walked.mismatched,
                                 ran_assumed_code_.contains(attribution.thread));
  const bool reached_end = !walked.sequences.empty() && !walked.sequences.back().error;
  at_fup_ = {walked.ran_at_fup, reached_end && !walked.ran_at_fup ? interrupted_int : nullptr,
             doubt, interrupted};
  if (joins_batches_ && doubt == Doubt::none && resumes_last_batch(placed, walked)) {
    // The first of such batches stays as it is, since merging may put a gap before it.
    if (open_batch_ == result_->items.size()) return join_last_batch(walked.sequences[0]), true;
    open_batch_ = result_->items.size() + 1;
  }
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
  if (items.size() < 2 || items.size() == items_at_skip_ + 1) return;
  const DecodedItem &earlier = items.end()[-2], &later = items.back();
  auto* const first = std::get_if<Batch>(&items.end()[-2].item);
  const Batch& second = std::get<Batch>(later.item);
  if (first == nullptr || !earlier.wanted || !later.wanted || earlier.unwalked || later.unwalked ||
      earlier.mremap != Mremap::none || first->doubt != second.doubt ||
      first->kernel != second.kernel || earlier.slice != later.slice ||
      earlier.thread != later.thread || earlier.program != later.program ||
      first->place.thread.comm != second.place.thread.comm ||
      selection_.times().has_hole_between(first->place.time, second.place.time) ||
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
  const bool wanted = selection_.wants(owner_.thread);
  if (!wanted || !selection_.times().is_limited())
    return add_batch(placed, sequence, runs, doubt, wanted, unwalked);
  bool has_part = false;
  for (const TimeRange& range : selection_.times().since(runs.front().time)) {
    const auto first = std::ranges::lower_bound(runs, range.from, {}, &Run::time);
    if (first == runs.end()) break;
    const auto last = std::ranges::upper_bound(first, runs.end(), range.to, {}, &Run::time);
    if (first == last) continue;
    add_batch(placed, sequence, {first, last}, doubt, true, unwalked);
    has_part = true;
  }
  if (!has_part) add_batch(placed, sequence, runs, doubt, false, unwalked);
}

void PieceDecoder::add_batch(const PlacedSegment& placed, const RunSequence& sequence,
                             std::span<const Run> runs, Doubt doubt, bool wanted,
                             std::unique_ptr<UnwalkedSegment>& unwalked) {
  const Address begin = result_->runs.data()[sequence.first_run].address;
  const Run& last_run = result_->runs.data()[sequence.end_run - 1];
  const bool is_whole = runs.size() == sequence.end_run - sequence.first_run;
  Batch& batch = add<Batch>(sequence.offset, runs.front().time);
  batch.runs = runs;
  batch.instructions = is_whole ? sequence.instructions : instructions_in(runs);
  batch.next = sequence.next;
  if (runs.data() + runs.size() != &last_run + 1) batch.next = runs.data()[runs.size()].address;
  const std::optional<Address>& next = batch.next;
  batch.doubt = doubt;
  batch.kernel = placed.segment.kernel;
  batch.core_ratio = placed.segment.core_ratio;
  if (owner_.slice != nullptr) batch.off_cpu = owner_.slice->off_cpu_before;
  const bool leaves =
      placed.segment.end_kind == Segment::End::disabled && next == placed.segment.end;
  if (!selection_.options().counts_only && next && is_kernel(*next) == batch.kernel && !leaves)
    std::tie(batch.next_file, batch.next_offset) = walker_.code().file_at(*next);
  select_last(wanted);
  first_runs_.push_back(static_cast<std::size_t>(runs.data() - result_->runs.data()));
  DecodedItem& decoded = result_->items.back();
  decoded.rule = placed.attribution.rule;
  decoded.runner_up = placed.attribution.runner_up;
  decoded.program = placed.attribution.code.program;
  decoded.mapped_version = placed.attribution.code.versions[mapped_layer];
  decoded.begin = begin;
  decoded.unwalked = std::move(unwalked);
  note_resumption(last_run, sequence);
  if (doubt != Doubt::none) join_uncertain_batches();
}

}  // namespace ptsb::flow
