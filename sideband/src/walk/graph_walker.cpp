// The fast walker. It follows the links between cached basic blocks, so that a TNT bit costs one
// pointer load. If it only counts, it takes the middle of a long segment by superblocks.
#include <algorithm>
#include <utility>

#include "walk/walk.hpp"

namespace ptsb::flow {

namespace {

// Every function is inlined into run(), so that the members stay in registers. Without `keeps_runs`
// each run overwrites the one before, unless that is the first or at the watched address.
template <bool keeps_runs>
class GraphWalk {
 public:
  GraphWalk(Walk& walk, std::size_t most_blocks)
      : walk_(walk),
        stack_(walk.at.stack),
        address_(*walk.at.address),
        tnt_(walk.at.tnt),
        tnt_count_(walk.at.tnt_count),
        time_(walk.at.time),
        instructions_(walk.instructions),
        out_(walk.runs.data() + walk.runs.size),
        blocks_left_(most_blocks) {}

  [[gnu::always_inline]] WalkStatus run() {
    while (take_packet() && find_block() && take_blocks()) {
    }
    if (has_last_ && status_ != WalkStatus::goes_on) ++out_;
    WalkState& at = walk_.at;
    at.address = address_;
    at.tnt = tnt_;
    at.tnt_count = tnt_count_;
    at.time = time_;
    walk_.instructions = instructions_;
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

  // Afterwards there are TNT bits, or else the next packet is a TIP.
  [[gnu::always_inline]] bool take_packet() {
    if (tnt_count_ != 0) return true;
    if (!walk_.at_branch()) return end(WalkStatus::done);
    if (walk_.packet->kind == Packet::Kind::tnt) {
      tnt_ = walk_.packet->value;
      tnt_count_ = walk_.packet->count;
      ++walk_.packet;
    }
    return true;
  }

  [[gnu::always_inline]] bool find_block() {
    if (node_ == nullptr) node_ = walk_.code.block_at(address_);
    return node_ != nullptr || end(WalkStatus::no_code);
  }

  [[gnu::always_inline]] bool make_room() {
    if (room_ != 0) [[likely]]
      return true;
    if (blocks_left_ == 0) return end(WalkStatus::goes_on);
    if (walk_.loops_for_ever(address_, tnt_count_)) return end(WalkStatus::endless_loop);
    walk_.runs.size = runs_written();
    if (walk_.runs.size == walk_.most_runs) return end(WalkStatus::run_limit);
    has_last_ = false;
    if (!walk_.runs.reserve()) return end(WalkStatus::over_limit);
    out_ = walk_.runs.data() + walk_.runs.size;
    room_ = std::min({RunBuffer::room - 1, walk_.most_runs - walk_.runs.size, blocks_left_});
    blocks_left_ -= room_;
    return true;
  }

  // Goes on to the end of the TNT bits, or through the first block that has no link to follow.
  [[gnu::always_inline]] bool take_blocks() {
    if (!make_room()) return false;
    const Address watched = walk_.superblocks.watched();
    bool keeps = keeps_runs || instructions_ == 0;
    if (!keeps && address_ == watched) {
      if (walk_.visits_left-- == 0) return end(WalkStatus::run_limit);
      keeps = true;
    }
    const unsigned count_before = tnt_count_, most_needed = std::min(tnt_count_, 1U);
    const unsigned stop_at_count = tnt_count_ == 0              ? ~0U
                                   : walk_.pending_time > time_ ? tnt_count_ - 1
                                                                : 0;
    // Nearly all the time goes here. A block that needs no TNT bit has the same link twice, so this
    // loop branches neither on the bit nor on the kind of block.
    for (;;) {
      *out_ = {address_, node_, time_};
      out_ += static_cast<std::size_t>(keeps);
      has_last_ = !std::exchange(keeps, keeps_runs);
      --room_;
      instructions_ += node_->count;
      node_->prefetch_neighbours();
      const unsigned needed = node_->tnt_needed;
      BlockNode* const next = node_->links[tnt_ >> 63].load(std::memory_order_acquire);
      if (needed > most_needed || next == nullptr) break;
      address_ = address_ + (next->offset - node_->offset);
      node_ = next;
      use_bits(needed);
      if (tnt_count_ == stop_at_count || room_ == 0 || (!keeps_runs && address_ == watched)) {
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
  std::uint64_t instructions_;
  Run* out_;
  bool has_last_ = false;    // the last run lies at `out_`
  std::size_t room_ = 0;     // blocks until make_room() looks again
  std::size_t blocks_left_;  // after those
  WalkStatus status_ = WalkStatus::done;
};

// Gives `goes_on` if there is a block to take after the first `most_blocks`.
template <bool keeps_runs>
[[gnu::noinline]] WalkStatus follow_links(Walk& walk, std::size_t most_blocks = Walk::no_limit) {
  return GraphWalk<keeps_runs>(walk, most_blocks).run();
}

// With fewer packets left, superblocks take longer to set up than they save.
bool is_long(const Walk& walk) { return walk.end - walk.packet >= 4; }

}  // namespace

WalkStatus walk_graph(Walk& walk) {
  if (!walk.counts_only) return follow_links<true>(walk);
  const auto follow = [&](std::size_t most_blocks) {
    return walk.strides != nullptr ? follow_links<true>(walk, most_blocks)
                                   : follow_links<false>(walk, most_blocks);
  };
  if (!is_long(walk)) return follow(Walk::no_limit);
  const std::uint64_t before = walk.instructions;
  WalkStatus status = follow(walk.superblocks.pays() ? 1 : Walk::no_limit);
  while (status == WalkStatus::goes_on) {
    const std::size_t blocks = take_superblocks(walk);
    status = follow(is_long(walk) ? blocks : Walk::no_limit);
  }
  walk.superblocks.count(walk.instructions - before);
  return status;
}

}  // namespace ptsb::flow
