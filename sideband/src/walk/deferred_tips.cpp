// Resuming at a TIP after a gap. If the processor deferred that TIP, the last bits of the TNT
// before it belong after it, and only the missing code could say how many. So each number is tried.
#include <algorithm>

#include "walk/segment_walker.hpp"

namespace ptsb::flow {
namespace {

// A wrong guess nearly always fails much sooner.
constexpr std::ptrdiff_t most_packets_tried = 256;

// After this TIP all guesses agree again, since no bits can be left over.
bool ends_guesses(const Packet& packet) {
  return packet.kind == Packet::Kind::tip && packet.overtaken_by == 0;
}

// False if the trace contradicts a guess that ends this way.
bool fits(WalkStatus status) {
  return status != WalkStatus::mismatch && status != WalkStatus::endless_loop;
}

void take_last_bits(std::uint8_t short_tnt, unsigned count, WalkState& at) {
  at.tnt = count != 0 ? std::uint64_t{short_tnt} >> 1 << (64 - count) : 0;
  at.tnt_count = count;
}

std::size_t shared_runs(std::span<const Run> one, std::span<const Run> other) {
  const auto is_same = [](const Run& a, const Run& b) {
    return a.address == b.address && a.block == b.block;
  };
  return static_cast<std::size_t>(std::ranges::mismatch(one, other, is_same).in1 - one.begin());
}

std::size_t runs_up_to_first_tnt_bit(std::span<const Run> runs) {
  const auto first = std::ranges::find_if(runs, [](const Run& run) {
    return run.block->ending == Ending::conditional || run.block->ending == Ending::ret;
  });
  return static_cast<std::size_t>(first - runs.begin()) + 1;
}

}  // namespace

// Its runs are left in `runs`.
WalkStatus SegmentWalker::try_guess(const Walk& walk, const Segment& segment, const Packet* end,
                                    std::uint8_t short_tnt, unsigned count, RunBuffer& runs) {
  WalkState at = walk.at;
  take_last_bits(short_tnt, count, at);
  runs.size = 0;
  Walk guess{walk.packet, end, at, code_, superblocks_, runs};
  const bool ends_at_sure_tip = end != walk.packet && ends_guesses(end[-1]);
  guess.ends_at_tip =
      end == walk.end ? walk.ends_at_tip || ends_at_sure_tip : end[-1].kind == Packet::Kind::tip;
  WalkStatus status = walk_graph(guess);
  if (status == WalkStatus::done && ends_at_sure_tip)
    return at.tnt_count == 0 ? status : WalkStatus::mismatch;
  if (status == WalkStatus::done && end == walk.end) status = walk_to_end(guess, segment);
  return status;
}

std::optional<SegmentWalker::Guess> SegmentWalker::guess_deferred_bits(const Walk& walk,
                                                                       const Segment& segment,
                                                                       std::uint8_t short_tnt) {
  if (code_.block_at(*walk.at.address) == nullptr) return {};
  const Packet* const limit = walk.packet + std::min(walk.end - walk.packet, most_packets_tried);
  const Packet* end = std::find_if(walk.packet, limit, ends_guesses);
  if (end != limit) ++end;

  const WalkStatus usual = try_guess(walk, segment, end, short_tnt, 0, guessed_[0]);
  std::optional<Guess> guess;
  if (short_tnt == LastTnt::too_long) guess = {0, runs_up_to_first_tnt_bit(guessed_[0].from(0))};
  const auto bits = static_cast<unsigned>(std::max<int>(std::bit_width(short_tnt), 2) - 2);
  for (unsigned count = 1; count <= bits; ++count) {
    const WalkStatus status = try_guess(walk, segment, end, short_tnt, count, guessed_[1]);
    if (!fits(status)) continue;
    if (!guess) guess = {fits(usual) ? 0 : count, ~std::size_t{0}};
    std::size_t shared = shared_runs(guessed_[0].from(0), guessed_[1].from(0));
    // The last shared run may lead elsewhere: to more runs, or by a bit and not by the TIP.
    const bool ends_alike = status == usual && shared == guessed_[1].size;
    if (shared != 0 && shared == guessed_[0].size && !ends_alike) --shared;
    guess->sure_runs = std::min(guess->sure_runs, shared);
  }
  return guess;
}

// Returns nothing, and walks nothing, if only the usual reading fits.
std::optional<WalkStatus> SegmentWalker::walk_guess(const Scan& scan, Walk& walk,
                                                    const Segment& segment) {
  WalkState& at = walk.at;
  const std::uint8_t short_tnt = std::exchange(at.overtaken_by, 0);
  const auto guess = short_tnt != 0 ? guess_deferred_bits(walk, segment, short_tnt) : std::nullopt;
  if (!guess) return {};

  if (next_sure_tip_ < walk.packet)
    next_sure_tip_ = std::find_if(walk.packet, walk.end, ends_guesses);
  Walk part = walk.through(next_sure_tip_);
  const bool is_rest = walk.ends_with(part);
  take_last_bits(short_tnt, guess->bits, at);
  WalkStatus status = add_sequence(scan, part, segment, Walker::graph, is_rest);
  walk.packet = part.packet;
  walk.pending_time = part.pending_time;
  if (status == WalkStatus::done && !is_rest) status = WalkStatus::goes_on;

  RunSequence unsure = walked_.sequences.back();
  if (unsure.end_run - unsure.first_run <= guess->sure_runs) return status;
  RunSequence& sure = walked_.sequences.back();
  unsure.first_run = sure.end_run = sure.first_run + guess->sure_runs;
  sure.instructions = instructions_in(walk.runs.from(sure.first_run).first(guess->sure_runs));
  sure.next = walk.runs.data()[unsure.first_run].address;
  sure.error.reset();
  unsure.instructions -= sure.instructions;
  unsure.doubt = Doubt::deferred_tip;
  walked_.sequences.push_back(unsure);

  if (at.is_guess) return status;  // the doubt goes on as that of a guessed return

  // Another guess would have left other calls on the stack, and other bits to the next segment.
  at.stack.clear();
  at.tnt_count = 0;
  if (status == WalkStatus::done && walk.ends_at_tip) at.overtaken_by = walk.end[-1].overtaken_by;
  // The next segment goes on from here, unless it has an address of its own.
  at.is_guess = status == WalkStatus::done && !walk.ends_at_tip;
  return status;
}

}  // namespace ptsb::flow
