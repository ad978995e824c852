// The fast walker. It follows the links between cached basic blocks, so that a TNT bit costs one
// pointer load. If it only counts, it takes a superblock at a time.
#include <algorithm>
#include <tuple>
#include <utility>

#include "walk/walk.hpp"

namespace ptsb::flow {

namespace {

using Exit = Superblock::Exit;

// Every function is inlined into run(), so that the members stay in registers.
class GraphWalk {
 public:
  GraphWalk(Walk& walk, bool joins_tnt)
      : walk_(walk),
        stack_(walk.at.stack),
        address_(*walk.at.address),
        tnt_(walk.at.tnt),
        tnt_count_(walk.at.tnt_count),
        time_(walk.at.time),
        out_(walk.runs.data() + walk.runs.size),
        limit_(out_),
        joins_tnt_(joins_tnt) {}

  template <bool keep_runs>
  [[gnu::always_inline]] WalkStatus run() {
    if (!keep_runs) look_for_tip();
    while (take_packet<keep_runs>() && find_block() &&
           (keep_runs ? take_blocks() : take_superblock())) {
    }
    if (!keep_runs) finish_counting();
    WalkState& at = walk_.at;
    at.address = address_;
    at.tnt = tnt_;
    at.tnt_count = tnt_count_;
    at.time = time_;
    walk_.instructions += instructions_;
    walk_.runs.size = runs_written();
    return status_;
  }

 private:
  // The functions that return bool give false at the end of the walk.
  [[gnu::always_inline]] bool end(WalkStatus status) {
    status_ = status;
    return false;
  }
  [[nodiscard, gnu::always_inline]] std::size_t runs_written() const {
    return static_cast<std::size_t>(out_ - walk_.runs.data());
  }
  [[gnu::always_inline]] void use_bits(unsigned count) {
    tnt_ <<= count;
    tnt_count_ -= count;
  }
  // A time in the trace holds only once a branch has used a packet after it.
  [[gnu::always_inline]] void move_time_on() { time_ = std::max(time_, walk_.pending_time); }

  [[gnu::always_inline]] void look_for_tip() {
    const Packet* packet = walk_.packet;
    while (packet != walk_.end && !packet->is_branch()) ++packet;
    then_tip_ = packet != walk_.end && packet->kind == Packet::Kind::tip;
  }

  // Takes the TNT packets that follow too, as far as they fit. With CYC, each has only six bits.
  [[gnu::always_inline]] void join_tnt() {
    then_tip_ = false;
    Time time = walk_.pending_time;
    for (const Packet* packet = walk_.packet; packet != walk_.end; ++packet) {
      if (!packet->is_branch()) {
        time = std::max(time, Time{packet->value});
        continue;
      }
      then_tip_ = packet->kind == Packet::Kind::tip;
      if (then_tip_ || tnt_count_ + packet->count > 64) return;
      tnt_ |= packet->value >> tnt_count_;
      tnt_count_ += packet->count;
      walk_.packet = packet + 1;
      walk_.pending_time = time;
    }
  }

  // Afterwards there are TNT bits, or else the next packet is a TIP.
  template <bool keep_runs>
  [[gnu::always_inline]] bool take_packet() {
    if (tnt_count_ != 0) return true;
    if (!walk_.at_branch()) return end(WalkStatus::done);
    then_tip_ = true;
    if (walk_.packet->kind == Packet::Kind::tnt) {
      tnt_ = walk_.packet->value;
      tnt_count_ = walk_.packet->count;
      ++walk_.packet;
      if (!keep_runs) joins_tnt_ ? join_tnt() : look_for_tip();
    }
    return true;
  }

  [[gnu::always_inline]] bool find_block() {
    if (node_ == nullptr) node_ = walk_.code.block_at(address_);
    return node_ != nullptr || end(WalkStatus::no_code);
  }

  // For one run, and for the last one of a walk that only counts.
  [[gnu::always_inline]] bool make_room() {
    if (out_ != limit_) [[likely]]
      return true;
    if (walk_.loops_for_ever(address_, tnt_count_)) return end(WalkStatus::endless_loop);
    walk_.runs.size = runs_written();
    if (walk_.runs.size == walk_.most_runs) return end(WalkStatus::run_limit);
    if (!walk_.runs.reserve()) return end(WalkStatus::over_limit);
    out_ = walk_.runs.data() + walk_.runs.size;
    limit_ = out_ + std::min(RunBuffer::room - 1, walk_.most_runs - walk_.runs.size);
    return true;
  }

  // Goes on to the end of the TNT bits, or through the first block that has no link to follow.
  [[gnu::always_inline]] bool take_blocks() {
    if (!make_room()) return false;
    const unsigned count_before = tnt_count_, most_needed = std::min(tnt_count_, 1U);
    const unsigned stop_at_count = tnt_count_ == 0              ? ~0U
                                   : walk_.pending_time > time_ ? tnt_count_ - 1
                                                                : 0;
    // Nearly all the time goes here. A block that needs no TNT bit has the same link twice, so this
    // loop branches neither on the bit nor on the kind of block.
    for (;;) {
      *out_++ = {address_, node_, time_};
      instructions_ += node_->count;
      const unsigned needed = node_->tnt_needed;
      BlockNode* const next = node_->links[tnt_ >> 63].load(std::memory_order_acquire);
      if (needed > most_needed || next == nullptr) break;
      address_ = address_ + (next->offset - node_->offset);
      node_ = next;
      use_bits(needed);
      if (tnt_count_ == stop_at_count || out_ == limit_) {
        if (tnt_count_ != count_before) move_time_on();
        return true;
      }
    }

    BlockNode& last = *std::exchange(node_, nullptr);
    if (last.pushes()) stack_.push(last.end(address_));
    if (last.ending == Ending::ret) return take_return();
    if (last.ending > Ending::call) return take_tip(false);
    bool taken = true;
    if (last.ending == Ending::conditional) {
      if (tnt_count_ == 0) return end(WalkStatus::mismatch);
      taken = (tnt_ >> 63) != 0;
      use_bits(1);
      move_time_on();
    }
    node_ = walk_.code.linked(last, address_, taken);
    address_ = taken ? last.target(address_) : last.end(address_);
    return true;
  }

  [[gnu::always_inline]] bool take_superblock() {
    SuperblockCache& cache = walk_.superblocks;
    const unsigned count = std::min(tnt_count_, NextBits::most);
    const Superblock& step = cache.at(walk_.code, *node_, address_,
                                      NextBits(tnt_, count, then_tip_ && count == tnt_count_));
    if (instructions_ == 0 || step.is_marked) [[unlikely]] {
      last_step_ = nullptr;
      if (instructions_ != 0 && address_ == cache.watched() && walk_.visits_left-- == 0)
        return end(WalkStatus::run_limit);
      if (!make_room()) return false;
      *out_++ = {address_, node_, time_};
    }
    last_step_ = &step;
    last_step_address_ = address_;
    instructions_ += step.instructions;
    if ((step.tnt_used | step.deepest) != 0) {
      stack_.push_first(step.calls, step.deepest, address_, step.returns);
      use_bits(step.tnt_used);
      if (step.tnt_used != 0) move_time_on();
    }
    address_ = moved(address_, step.exit_distance);
    node_ = step.next;

    if (step.exit == Exit::linked) return true;
    if (step.exit == Exit::ret && tnt_count_ != 0) return take_return();
    if (step.exit <= Exit::tip) {
      if (!take_tip(step.exit == Exit::ret)) return false;
      if (tnt_count_ != 0) look_for_tip();
      return true;
    }
    if (step.exit == Exit::mismatch) return end(WalkStatus::mismatch);
    address_ = step.exit == Exit::taken ? step.last->target(address_) : step.last->end(address_);
    return true;
  }

  [[gnu::always_inline]] void finish_counting() {
    if (last_step_ == nullptr) return;
    const bool is_written = last_step_->blocks == 1 &&
                            (last_step_->is_marked || instructions_ == last_step_->instructions);
    if (is_written) return;
    *out_++ = {moved(last_step_address_, last_step_->last_distance), last_step_->last, time_};
  }

  [[gnu::always_inline]] bool take_return() {
    if (tnt_count_ == 0) return take_tip(true);
    if ((tnt_ >> 63) == 0) return end(WalkStatus::mismatch);
    const auto caller = stack_.pop();
    if (!caller) return end(WalkStatus::empty_stack);
    use_bits(1);
    address_ = *caller;
    move_time_on();
    return true;
  }

  [[gnu::always_inline]] bool take_tip(bool is_return) {
    if (!walk_.has_tip(tnt_count_)) return end(WalkStatus::mismatch);
    if (is_return) stack_.pop();
    const Packet& tip = *walk_.packet++;
    address_ = Address{tip.value};
    walk_.confirmed_runs = runs_written();
    move_time_on();
    return !walk_.leaves_segment(tip) || end(WalkStatus::done);
  }

  Walk& walk_;
  ReturnStack& stack_;
  Address address_;
  BlockNode* node_ = nullptr;  // at `address_`, if it has been looked up
  std::uint64_t tnt_;
  unsigned tnt_count_;
  Time time_;
  std::uint64_t instructions_ = 0;
  Run *out_, *limit_;
  WalkStatus status_ = WalkStatus::done;

  // Only for counting.
  bool joins_tnt_;
  bool then_tip_ = false;  // the next branch packet is a TIP
  const Superblock* last_step_ = nullptr;
  Address last_step_address_{};
};

template <bool keep_runs>
[[gnu::noinline]] WalkStatus walk_with(Walk& walk, bool joins_tnt = false) {
  return GraphWalk(walk, joins_tnt).run<keep_runs>();
}

// With TNT packets joined, a walk that ends early does not know at which. It is then repeated.
WalkStatus count(Walk& walk) {
  constexpr std::ptrdiff_t least_packets = 16;
  if (walk.end - walk.packet < least_packets || walk.visits_left != Walk::no_limit)
    return walk_with<false>(walk);
  const WalkState start = walk.at;
  auto progress = std::tie(walk.packet, walk.instructions, walk.pending_time, walk.confirmed_runs,
                           walk.runs.size, walk.asked_at, walk.looked_ahead);
  const auto before = std::apply([](auto... values) { return std::tuple(values...); }, progress);
  if (walk_with<false>(walk, true) == WalkStatus::done) return WalkStatus::done;
  walk.at = start;
  progress = before;
  return walk_with<false>(walk);
}

// Follows links, and after every few runs drops those that counting does not give.
WalkStatus count_by_links(Walk& walk) {
  constexpr std::size_t runs_at_once = 1024;
  RunBuffer& runs = walk.runs;
  const Address watched = walk.superblocks.watched();
  WalkStatus status = WalkStatus::run_limit;
  for (std::size_t kept = runs.size + 1; status == WalkStatus::run_limit; kept = runs.size) {
    walk.most_runs = kept + runs_at_once;
    status = walk_with<true>(walk);
    if (runs.size <= kept) continue;
    const std::size_t unconfirmed = walk.confirmed_runs < runs.size ? 1 : 0;
    const Run last = runs.from(0).back();
    Run* end = std::remove_if(runs.data() + kept, runs.data() + runs.size - 1,
                              [&](const Run& run) { return run.address != watched; });
    if (status != WalkStatus::run_limit || last.address == watched) *end++ = last;
    runs.size = static_cast<std::size_t>(end - runs.data());
    walk.confirmed_runs = std::min(walk.confirmed_runs, runs.size - unconfirmed);
  }
  walk.most_runs = Walk::no_limit;
  return status;
}

}  // namespace

WalkStatus walk_graph(Walk& walk) {
  if (!walk.counts_only) return walk_with<true>(walk);
  const bool by_links = !walk.superblocks.pays() && walk.visits_left == Walk::no_limit;
  const std::uint64_t before = walk.instructions;
  const WalkStatus status = by_links ? count_by_links(walk) : count(walk);
  walk.superblocks.count(walk.instructions - before);
  return status;
}

}  // namespace ptsb::flow
