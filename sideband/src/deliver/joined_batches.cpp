// The piece decoder's part that makes one batch of a thread's flow across its system calls, for
// folds that only add up counts.
#include <algorithm>

#include "deliver/piece_decoder.hpp"

namespace ptsb::flow {
namespace {

// A longer one takes more time to walk than to add.
constexpr std::size_t most_packets_of_short_segment = 64;
// Fewer do not pay for the copy of the walk's state.
constexpr std::size_t least_series = 4;

}  // namespace

// Whether the last item is certain user code of the owner, in this program.
bool PieceDecoder::follows_own_batch(const Program* program) const {
  if (!follows_batch()) return false;
  const DecodedItem& last = result_->items.back();
  const Batch& batch = *std::get_if<Batch>(&last.item);
  return batch.doubt == Doubt::none && !batch.kernel && last.slice == owner_.slice &&
         last.thread == owner_.life && last.program == program &&
         batch.place.thread.comm.data() == owner_.thread.comm.data();
}

// Whether the walk is certain user code that goes on where the last item stopped, as after a system
// call.
bool PieceDecoder::resumes_last_batch(const PlacedSegment& placed, const WalkResult& walked) {
  if (!is_unbroken_ || placed.segment.kernel || walked.sequences.size() != 1 || walked.ran_at_fup ||
      !walked.cycle.empty() || !follows_own_batch(placed.attribution.code.program)) {
    return false;
  }
  const RunSequence& sequence = walked.sequences[0];
  const Run* const runs = result_->runs.data();
  return !sequence.error && sequence.doubt == Doubt::none && sequence.instructions != 0 &&
         result_->items.back().resume.address == runs[sequence.first_run].address &&
         !may_end_in_mremap(runs[sequence.end_run - 1].block);
}

// The batch is merged as late as its last part, so that it gets any doubt that this part would.
void PieceDecoder::join_last_batch(const RunSequence& sequence) {
  DecodedItem& last = result_->items.back();
  Batch& batch = *std::get_if<Batch>(&last.item);
  batch.instructions += sequence.instructions;
  batch.next = sequence.next;
  last.order = owner_.order;
  last.tick = owner_.tick;
  note_resumption(result_->runs.data()[sequence.end_run - 1], sequence);
}

// Whether it is short, certain and whole, and has the owner and the code of the one before.
bool PieceDecoder::is_like_the_one_before(const PlacedSegment& placed) const {
  const auto& [segment, scan_index, attribution] = placed;
  const PlacedSegment& before = (&placed)[-1];
  return segment.start_kind == Segment::Start::enabled &&
         segment.end_kind == Segment::End::disabled && !segment.kernel && !segment.after_psb &&
         !segment.damaged && !segment.guesses_mode && segment.mode == before.segment.mode &&
         segment.packets.size() <= most_packets_of_short_segment &&
         attribution.doubt == Doubt::none && attribution.slice == owner_.slice &&
         attribution.thread == owner_.life && attribution.code == before.attribution.code &&
         (owner_.tick >= owner_.life->renamed ||
          owner_.life->at(std::max(owner_.tick, attribution.tick)).comm.data() ==
              owner_.thread.comm.data());
}

// Joins the first few segments to the last batch, as add_segment() would one by one, and returns
// their number. If one of them turns out to need more than that, it joins none.
std::size_t PieceDecoder::join_system_calls(std::span<const PlacedSegment> next, WalkState& at) {
  if (next.size() < least_series || next.data() <= unusual_ ||
      !follows_own_batch(next[0].attribution.code.program) ||
      ran_assumed_code_.contains(owner_.life)) {
    return 0;
  }
  const auto is_alike = [&](const PlacedSegment& placed) { return is_like_the_one_before(placed); };
  if (!std::ranges::all_of(next.first(least_series), is_alike)) return 0;

  RunBuffer& runs = result_->runs;
  RunSequence all{.first_run = runs.size};
  WalkState after = at;
  walker_.code().select(next[0].attribution.code.for_privilege(false), next[0].segment.mode);
  const auto count = [&](const Segment& segment, std::optional<Address> resumption) {
    runs.size = all.first_run;
    if (segment.begin != resumption) return false;
    const std::uint64_t instructions = walker_.count_until_disabled(segment, after, runs);
    all.instructions += instructions;
    if (instructions == 0 || walker_.code().dependence().assumed) return false;
    const Block* const last = runs.data()[runs.size - 1].block;
    return last->ending == Ending::far_call && !may_end_in_mremap(last);
  };
  std::size_t joined = 0;
  for (; joined != next.size() && is_alike(next[joined]); ++joined) {
    const PlacedSegment& placed = next[joined];
    if (!count(placed.segment,
               joined == 0 ? result_->items.back().resume.address : after.address)) {
      runs.size = all.first_run;
      unusual_ = &placed;
      return 0;
    }
  }
  all.end_run = runs.size;
  all.next = next[joined - 1].segment.end;
  set_owner(next[joined - 1]);
  join_last_batch(all);
  at = after;
  at.time = std::max(at.time, owner_.order);
  at_fup_ = {};
  return joined;
}

}  // namespace ptsb::flow
