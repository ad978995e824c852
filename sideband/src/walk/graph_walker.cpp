// The fast walker. It follows the links between cached basic blocks, so that a TNT bit costs one
// pointer load.
#include "walk/walk.hpp"

namespace ptsb::flow {

namespace {

// This is one function with its state in locals, since members would be reloaded after each store.
template <bool keep_runs>
WalkStatus follow_links(Walk& walk) {
  WalkState& at = walk.at;
  CodeCursor& code = walk.code;
  Address address = *at.address;
  std::uint64_t tnt = at.tnt;
  unsigned tnt_count = at.tnt_count;
  Time time = at.time;
  std::uint64_t instructions = 0;
  BlockNode* node = nullptr;
  Run* out = walk.runs.data() + walk.runs.size;
  Run* limit = out;

  const auto leave = [&](WalkStatus status) {
    at.address = address;
    at.tnt = tnt;
    at.tnt_count = tnt_count;
    at.time = time;
    walk.instructions += instructions;
    walk.runs.size = static_cast<std::size_t>(out - walk.runs.data());
    return status;
  };

  for (;; time = std::max(time, walk.pending_time)) {
    if (tnt_count == 0) {
      if (!walk.at_branch()) return leave(WalkStatus::done);
      if (walk.packet->kind == Packet::Kind::tnt) {
        tnt = walk.packet->value;
        tnt_count = walk.packet->count;
        ++walk.packet;
      }
    }
    // With no TNT bits, the next packet is a TIP. Otherwise the inner loop ends when
    // `stop_at_count` bits are left. If a new time is pending, that is after one branch, so that
    // the time takes effect.
    const bool has_tnt = tnt_count != 0;
    const unsigned stop_at_count = !has_tnt                                ? ~0U
                                   : keep_runs && walk.pending_time > time ? tnt_count - 1
                                                                           : 0;

    do {
      if (node == nullptr) [[unlikely]] {
        node = code.block_at(address);
        if (node == nullptr) return leave(WalkStatus::no_code);
      }
      if (out == limit) [[unlikely]] {
        if (walk.loops_for_ever(address, tnt_count)) return leave(WalkStatus::endless_loop);
        walk.runs.size = static_cast<std::size_t>(out - walk.runs.data());
        if (walk.runs.size == walk.most_runs) return leave(WalkStatus::run_limit);
        if (!walk.runs.reserve()) return leave(WalkStatus::over_limit);
        out = walk.runs.data() + walk.runs.size;
        limit = out + std::min(RunBuffer::room, walk.most_runs - walk.runs.size);
      }

      // Nearly all the time goes here. A block that needs no TNT bit has the same link twice, so
      // this loop branches neither on the bit nor on the kind of block.
      BlockNode* next = nullptr;
      if constexpr (keep_runs) {
        const unsigned most_needed = has_tnt ? 1 : 0;
        unsigned needed = 0;
        while ((needed = node->tnt_needed) <= most_needed &&
               (next = node->links[tnt >> 63]) != nullptr) {
          *out++ = {address, node, time};
          instructions += node->count;
          address = address + static_cast<std::uint64_t>(std::int64_t{node->distances[tnt >> 63]});
          node = next;
          tnt <<= needed;
          tnt_count -= needed;
          if (tnt_count == stop_at_count || out == limit) break;
        }
      } else if (instructions != 0 && node->tnt_needed != BlockNode::needs_stack_or_tip) {
        for (unsigned used = TntTable::most_tnt;
             used == TntTable::most_tnt && tnt_count != stop_at_count;) {
          const auto& entry =
              walk.tnt_table->from(*node, tnt, std::min(tnt_count, TntTable::most_tnt));
          used = entry.tnt_used;
          instructions += entry.instructions;
          address = address + static_cast<std::uint64_t>(entry.distance);
          node = entry.to;
          tnt <<= used;
          tnt_count -= used;
        }
      }
      if (tnt_count == stop_at_count || out == limit) continue;

      *out++ = {address, node, time};
      instructions += node->count;
      // One block the slow way: it has no link yet, or needs the return stack or a TIP.
      if (node->is_direct()) {
        if (node->pushes()) at.stack.push(node->end(address));
        next = node->links[1] != nullptr ? node->links[1] : code.link(*node, address, true);
        address = node->target(address);
        node = next;
      } else if (node->ending == Ending::conditional) {
        if (!has_tnt) return leave(WalkStatus::mismatch);
        const bool taken = (tnt >> 63) != 0;
        tnt <<= 1;
        --tnt_count;
        next =
            node->links[taken] != nullptr ? node->links[taken] : code.link(*node, address, taken);
        address = taken ? node->target(address) : node->end(address);
        node = next;
      } else if (node->ending == Ending::ret && has_tnt) {
        if ((tnt >> 63) == 0) return leave(WalkStatus::mismatch);
        const auto caller = at.stack.pop();
        if (!caller) return leave(WalkStatus::empty_stack);
        tnt <<= 1;
        --tnt_count;
        address = *caller;
        node = code.block_at(address);
      } else {
        if (!walk.has_tip(tnt_count)) return leave(WalkStatus::mismatch);
        if (node->ending == Ending::ret) at.stack.pop();
        if (node->pushes()) at.stack.push(node->end(address));
        const Packet& tip = *walk.packet++;
        address = Address{tip.value};
        walk.confirmed_runs = static_cast<std::size_t>(out - walk.runs.data());
        time = std::max(time, walk.pending_time);
        if (walk.leaves_segment(tip)) return leave(WalkStatus::done);
        node = code.block_at(address);
        break;
      }
    } while (tnt_count != stop_at_count);
  }
}

}  // namespace

WalkStatus walk_graph(Walk& walk) {
  return walk.tnt_table == nullptr ? follow_links<true>(walk) : follow_links<false>(walk);
}

}  // namespace ptsb::flow
