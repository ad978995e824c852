// Getting back to the callers of missing code. Its return is one of the taken TNT bits that follow,
// and only that code could say which. So each is tried, and one that alone fits is taken as a
// guess.
#include <algorithm>
#include <tuple>
#include <utility>

#include "walk/segment_walker.hpp"

namespace ptsb::flow {
namespace {

// With more bits to choose from, a wrong one is too likely to fit.
constexpr unsigned most_bits_tried = 1024;
constexpr std::ptrdiff_t packets_looked_ahead = 32;

const Packet* next_tip(const Walk& walk) {
  return std::ranges::find(walk.packet, walk.end, Packet::Kind::tip, &Packet::kind);
}

bool take_tnt_bit(WalkState& at) {
  --at.tnt_count;
  return std::exchange(at.tnt, at.tnt << 1) >> 63 != 0;
}

}  // namespace

// Whether flow from `from` on reaches the next TIP, or else the segment's end, as the TNT bits run
// out. With `looks_ahead` it must go on to fit for a while.
bool SegmentWalker::fits_after_return(const Walk& walk, WalkState from, const Segment& segment,
                                      bool looks_ahead) {
  from.stack.begin_guess();
  guessed_[0].size = 0;
  Walk all{walk.packet, walk.end, from, code_, superblocks_, guessed_[0]};
  all.ends_at_tip = walk.ends_at_tip;
  const Packet* const tip = next_tip(all);
  Walk part = all.through(tip);
  if (walk_graph(part) != WalkStatus::done) return false;
  if (tip == all.end) {
    return !(looks_ahead && segment.end_kind == Segment::End::at_last_packet) &&
           walk_to_end(part, segment) == WalkStatus::done;
  }
  if (from.tnt_count != 0) return false;
  if (!looks_ahead || all.ends_with(part)) return true;

  all.packet = part.packet;
  const Packet* const later = all.packet + std::min(all.end - all.packet, packets_looked_ahead);
  Walk ahead = all.through(std::ranges::find(later, all.end, Packet::Kind::tip, &Packet::kind));
  WalkStatus status = walk_graph(ahead);
  if (status == WalkStatus::done && all.ends_with(ahead)) status = walk_to_end(ahead, segment);
  return status != WalkStatus::mismatch && status != WalkStatus::endless_loop;
}

// Flow has just been lost, and `at` still has its TNT bits. Moves on to the return, if there is
// one.
void SegmentWalker::guess_return_from_gap(Walk& walk, WalkState at, const Segment& segment) {
  at.address = at.stack.hidden_top();
  if (!at.address || is_kernel(*at.address) != segment.kernel ||
      code_.block_at(*at.address) == nullptr) {
    return;
  }
  at.stack.end_guess();
  at.stack.pop();
  Walk bits{walk.packet, walk.end, at, code_, superblocks_, walk.runs};
  bits.pending_time = walk.pending_time;
  bits.ends_at_tip = walk.ends_at_tip;
  std::optional<std::pair<WalkState, const Packet*>> found;
  for (unsigned tried = 0;; ++tried) {
    if (at.tnt_count == 0) {
      if (!bits.at_branch() || bits.packet->kind == Packet::Kind::tip) break;
      bits.load_tnt();
    }
    if (tried == most_bits_tried) return;
    if (!take_tnt_bit(at) || !fits_after_return(bits, at, segment, true)) continue;
    if (found) return;
    at.time = std::max(at.time, bits.pending_time);
    found.emplace(at, bits.packet);
  }
  if (!found) return;
  std::tie(walk.at, walk.packet) = *found;
  walk.at.is_guess = true;
}

// A compressed return has found no known caller. False unless it has popped a guess that fits.
bool SegmentWalker::guess_caller(Walk& walk, const Segment& segment) {
  WalkState at = walk.at;
  at.address = at.stack.popped_guess();
  if (!at.address) return false;
  take_tnt_bit(at);
  at.time = std::max(at.time, walk.pending_time);
  at.is_guess = true;
  if (!fits_after_return(walk, at, segment, false)) return false;
  walk.at = at;
  return true;
}

// The next TIP ends the guess as it would end a gap. The calls that lie before it stay guesses.
WalkStatus SegmentWalker::walk_guessed_return(const Scan& scan, Walk& walk,
                                              const Segment& segment) {
  WalkState& at = walk.at;
  if (!fits_after_return(walk, at, segment, false)) {
    RunSequence& lost = walked_.sequences.emplace_back(RunSequence{walk.runs.size, walk.runs.size});
    lost.error = handle_error(walk, WalkStatus::empty_stack, lost, segment);
    lost.error->offset = segment.offset;
    return WalkStatus::empty_stack;
  }
  const Packet* const tip = next_tip(walk);
  Walk part = walk.through(tip);
  at.stack.begin_guess();
  const WalkStatus status = add_sequence(scan, part, segment, Walker::graph, walk.ends_with(part));
  walked_.sequences.back().doubt = Doubt::guessed_return;
  at.stack.end_guess();
  at.is_guess = tip == walk.end;
  if (!at.is_guess) at.overtaken_by = tip->overtaken_by;
  walk.packet = part.packet;
  walk.pending_time = part.pending_time;
  return status == WalkStatus::done && !walk.ends_with(part) ? WalkStatus::goes_on : status;
}

}  // namespace ptsb::flow
