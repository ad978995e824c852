// The graph walker's way through the middle of a long segment, if no runs are wanted. The start,
// the end and every error are left to the links, so that those have one set of rules.
#include "walk/packet_window.hpp"

namespace ptsb::flow {
namespace {

std::uintptr_t bits_of(const BlockNode* node) { return std::bit_cast<std::uintptr_t>(node); }

// Strides have the same limit as runs.
bool has_room(const Walk& walk) {
  return walk.strides == nullptr || walk.strides->all.size() < walk.runs.limit;
}

// The newest entries of the return stack, as blocks, so that a return needs no lookup.
struct OpenCalls {
  static constexpr unsigned most = ReturnStack::depth - std::size_t{2} * Superblock::most_calls;

  // Clearing these would take longer than a short walk. The entry at 0 is read, but never used.
  std::array<BlockNode*, ReturnStack::depth + 1> nodes;
  std::array<std::uint64_t, ReturnStack::depth + 1> bases;
  unsigned count = 0, peak = 0;

  void push(PlacedBlock block) {
    nodes[++count] = block.node;
    bases[count] = block.base;
    peak = std::max(peak, count);
  }
  void move_to(ReturnStack& stack) {
    stack.overwrite(peak);
    for (unsigned at = 1; at <= count; ++at)
      stack.push(PlacedBlock{nodes[at], bases[at]}.address());
    count = peak = 0;
  }
};

class SuperblockWalk {
 public:
  explicit SuperblockWalk(Walk& walk)
      : walk_(walk), block_(walk.code.placed_block_at(*walk.at.address)) {
    calls_.nodes[0] = nullptr;
    calls_.bases[0] = 0;
  }

  void run() {
    for (bool goes_on = true; goes_on;) {
      const PacketWindow window(walk_, NextBits::most + 1);
      position_ = 0;
      tip_ = window.first_tip();
      const Packet* const before = walk_.packet;
      goes_on = take_window(window) && window.is_full();
      window.use(walk_, position_, tip_);
      goes_on = goes_on && walk_.packet != before && has_room(walk_);
    }
    calls_.move_to(walk_.at.stack);
    walk_.at.address = block_.address();
  }

 private:
  static constexpr std::size_t strides_at_once = 1024;

  [[nodiscard]] NextBits next_bits(const PacketWindow& window) const {
    return {window.tnt_at(position_), std::min(tip_->position - position_, NextBits::most)};
  }

  // False if it stops before the window's end.
  bool take_window(const PacketWindow& window) {
    for (;;) {
      const Superblock* const step =
          walk_.strides != nullptr ? take_strides(window) : take_usual<false>(window, nullptr);
      if (step == nullptr) return true;
      if (step->key == 0) {
        walk_.superblocks.add(walk_.code, block_, next_bits(window));
        continue;
      }
      last_ = walk_.superblocks.finder().number_of(*step);
      if (!take_unusual(*step, window)) return false;
    }
  }

  const Superblock* take_strides(const PacketWindow& window) {
    for (auto& strides = walk_.strides->all;;) {
      const std::size_t size = strides.size();
      strides.resize(size + strides_at_once, boost::container::default_init);
      const Superblock* const step = take_usual<true>(window, &strides[size]);
      const auto taken = static_cast<std::size_t>(stride_ - &strides[size]);
      strides.resize(size + taken);
      if (taken != strides_at_once) return step;
    }
  }

  // Nearly all the time goes here. Returns the superblock that it cannot take, which has no key if
  // it is yet to be built. Null at the window's end.
  template <bool keeps_strides>
  [[gnu::noinline]] const Superblock* take_usual(const PacketWindow& window, Stride* stride) {
    const Stride* const last_stride = keeps_strides ? stride + strides_at_once : nullptr;
    const SuperblockCache::Finder finder = walk_.superblocks.finder();
    Superblock* last = &finder[last_];
    auto [node, base] = block_;
    const PacketWindow::Tip* tip = tip_;
    std::uint32_t position = position_;
    std::size_t depth = calls_.count, peak = calls_.peak;
    std::uint64_t instructions = 0;
    Superblock* step = nullptr;
    while (!keeps_strides || stride != last_stride) {
      const std::uint32_t before_tip = tip->position - position;
      if (before_tip < tip->margin) {
        step = nullptr;
        break;
      }
      const std::uint64_t key = SuperblockCache::key_of(
          node, {window.tnt_at(position), std::min(before_tip, NextBits::most)});
      step = &finder.after(*last, key);
      const std::size_t kept = depth - step->pops;
      if (step->key != key || kept > OpenCalls::most) [[unlikely]]
        break;
      if (keeps_strides) *stride = {node, step->turns};
      const std::uint64_t own_base = base;
      if (step->takes_tip) {
        if (before_tip == step->tnt_used) [[likely]] {
          position = tip->position;  // so the next step need not wait for this one
        } else if (before_tip - step->tnt_used <= tip->deferrable) {
          position += step->tnt_used;
        } else {
          break;
        }
        node = tip->target.node;
        base = tip->target.base;
        ++tip;
      } else {
        // A branch on whether it returns would often be mispredicted.
        const std::uint64_t returns = 0 - std::uint64_t{step->pops};
        node = std::bit_cast<BlockNode*>(bits_of(step->next) |
                                         (bits_of(calls_.nodes[depth]) & returns));
        base ^= (base ^ calls_.bases[depth]) & returns;
        position += step->tnt_used;
      }
      // So would one on the number of calls, and therefore all entries are written.
      std::memcpy(&calls_.nodes[depth + 1], step->returns.data(), sizeof step->returns);
      for (std::size_t call = 1; call <= Superblock::most_calls; ++call)
        calls_.bases[depth + call] = own_base;
      peak = std::max(peak, depth + step->deepest);
      depth = kept + step->calls;
      instructions += step->instructions;
      last = step;
      if (keeps_strides) ++stride;
    }
    block_ = {node, base};
    tip_ = tip;
    position_ = position;
    calls_.count = static_cast<unsigned>(depth);
    calls_.peak = static_cast<unsigned>(peak);
    walk_.instructions += instructions;
    stride_ = stride;
    last_ = finder.number_of(*last);
    return step;
  }

  // Takes the superblock, or makes it a usual one. False if only the links can go on.
  bool take_unusual(const Superblock& step, const PacketWindow& window) {
    ReturnStack& stack = walk_.at.stack;
    if (step.takes_tip && tip_->position - position_ - step.tnt_used > tip_->deferrable)
      return false;
    if (calls_.count > OpenCalls::most) calls_.move_to(stack);
    if (step.pops == 0) return true;
    if (step.pops == 1) return take_older_call(step);

    calls_.peak = std::max(calls_.peak, calls_.count + step.deepest);
    for (BlockNode* node : std::span(step.returns).first(step.calls))
      calls_.push({node, block_.base});
    advance(step.turns, step.instructions, step.tnt_used, {step.next, block_.base});
    return step.pops == Superblock::meets_obstacle ? take_unlinked(window) : !idles_too_long();
  }

  // Readies the return stack's newest entry for a superblock that ends in its return.
  bool take_older_call(const Superblock& step) {
    ReturnStack& stack = walk_.at.stack;
    calls_.peak = std::max<unsigned>(calls_.peak, step.deepest);
    calls_.move_to(stack);
    PlacedBlock back = block_;  // any will do where a TIP says where flow goes
    if (!step.takes_tip) {
      const std::optional<Address> address = stack.top();
      if (!address || (back = walk_.code.placed_block_at(*address)).node == nullptr) return false;
    }
    stack.pop();
    calls_.push(back);
    return true;
  }

  // A direct branch or a call whose target or end lies in another section.
  bool take_unlinked(const PacketWindow& window) {
    const BlockNode& node = *block_.node;
    const Address address = block_.address();
    const bool needs_bit = node.ending == Ending::conditional;
    if (address == walk_.superblocks.watched() ||
        (needs_bit ? tip_->position == position_ : !node.is_direct()) || idles_too_long()) {
      return false;
    }
    const bool taken = !needs_bit || window.tnt_at(position_) >> 63 != 0;
    const PlacedBlock next =
        walk_.code.placed_block_at(taken ? node.target(address) : node.end(address));
    if (next.node == nullptr) return false;
    if (node.pushes()) {
      if (BlockNode* const back = walk_.code.linked(*block_.node, address, false)) {
        calls_.push({back, block_.base});
      } else {
        calls_.move_to(walk_.at.stack);
        walk_.at.stack.push(node.end(address));
      }
    }
    advance({0, 1}, node.count, needs_bit ? 1 : 0, next);
    return true;
  }

  void advance(Turns turns, std::uint64_t instructions, unsigned tnt_used, PlacedBlock next) {
    if (walk_.strides != nullptr && turns.blocks() != 0)
      walk_.strides->all.push_back({block_.node, turns});
    walk_.instructions += instructions;
    position_ += tnt_used;
    block_ = next;
  }

  // The links notice an endless loop.
  bool idles_too_long() {
    constexpr unsigned most_idle_steps = 8;
    const std::tuple now{walk_.packet, position_, tip_};
    idle_steps_ = std::exchange(idle_at_, now) == now ? idle_steps_ + 1 : 0;
    return idle_steps_ >= most_idle_steps;
  }

  Walk& walk_;
  PlacedBlock block_;
  SuperblockNumber last_{};
  std::uint32_t position_ = 0;  // in the window
  const PacketWindow::Tip* tip_ = nullptr;
  Stride* stride_ = nullptr;  // after the last that take_usual() wrote
  std::tuple<const Packet*, std::uint32_t, const PacketWindow::Tip*> idle_at_;
  unsigned idle_steps_ = 0;
  OpenCalls calls_;
};

}  // namespace

std::size_t take_superblocks(Walk& walk) {
  Strides* const strides = walk.strides;
  const std::size_t first = strides != nullptr ? strides->all.size() : 0;
  if (!has_room(walk) || walk.code.block_at(*walk.at.address) == nullptr) return Walk::no_limit;
  SuperblockWalk(walk).run();
  if (strides != nullptr && strides->all.size() != first)
    strides->insertions.push_back({walk.runs.size, first, strides->all.size() - first});
  return walk.at.address == walk.superblocks.watched() ? 1 : Superblock::most_blocks;
}

}  // namespace ptsb::flow
