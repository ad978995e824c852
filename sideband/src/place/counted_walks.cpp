#include "place/counted_walks.hpp"

#include <tuple>

#include "place/mixed_hash.hpp"

namespace ptsb::flow {
namespace {

constexpr std::size_t most_counted_walks = 512;

// Within one buffer these fix a segment's packets, however it was cut.
auto extent_of(const Segment& segment) {
  return std::tuple(segment.offset, segment.end_offset, segment.packets.data(),
                    segment.packets.size(), segment.begin, segment.end, segment.end_kind,
                    segment.then_int);
}

}  // namespace

std::uint64_t hash_of(const WalkState& at) {
  std::uint64_t hash =
      mixed(mixed(raw(at.address.value_or(Address{})), at.tnt_count), at.stack_is_complete);
  const auto add = [&](Address caller) { hash = mixed(hash, raw(caller)); };
  at.stack.for_each_known(add);
  if (at.user_stack) at.user_stack->for_each_known(add);
  return hash;
}

// After a gap the real walk makes guesses that a trial walk does not, so those are not kept.
void CountedWalks::remember(const Segment& segment, const CodeView& code, std::uint64_t start_hash,
                            const WalkResult& walked, std::span<const Run> runs,
                            const WalkState& after) {
  if (!is_long(segment) || walks_.size() == most_counted_walks || !after.stack_is_complete ||
      walked.sequences.size() != 1 || walked.ran_at_fup || !walked.cycle.empty() ||
      runs.size() < 2 || (!walks_.empty() && segment.offset < walks_.back().segment.offset)) {
    return;
  }
  walks_.push_back(
      {segment, code, start_hash, walked.sequences[0], runs.front(), runs.back(), after});
}

bool CountedWalks::recall_long(const Segment& segment, const CodeView& code, WalkState& at,
                               RunBuffer& runs, WalkResult& walked) const {
  const CodeView view = code.for_privilege(segment.kernel);
  const auto offset_of = [](const Counted& one) { return one.segment.offset; };
  const std::span here(std::ranges::lower_bound(walks_, segment.offset, {}, offset_of),
                       std::ranges::upper_bound(walks_, segment.offset, {}, offset_of));
  const auto known = std::ranges::find_if(here, [&](const Counted& one) {
    return extent_of(one.segment) == extent_of(segment) && one.code == view &&
           one.start_hash == (segment.after_psb ? 0 : hash_of(at));
  });
  if (known == here.end() || !runs.reserve()) return false;

  walked.clear();
  RunSequence& sequence = walked.sequences.emplace_back(known->sequence);
  sequence.first_run = runs.size;
  for (const Run& run : {known->first, known->last})
    runs.data()[runs.size++] = {run.address, run.block, std::max(run.time, at.time)};
  sequence.end_run = runs.size;

  // The search may have begun later than the real walk, and so knows less of what came before.
  const Time time = at.time;
  const std::optional<Address> user_resume = at.user_resume;
  at = known->after;
  at.time = std::max(at.time, time);
  if (segment.kernel) at.user_resume = user_resume;
  return true;
}

}  // namespace ptsb::flow
