// Follows the cached block graph: a taken/not-taken bit costs one pointer chase.
#include "walk/walk.hpp"

namespace ptsb::flow {

namespace {

// One function, with its state in locals: as members they would be reloaded after each store.
template <bool every_run>
Stop chase(Walk& walk) {
  Position& at = walk.at;
  CodeCursor& code = walk.code;
  Address address = *at.address;
  std::uint64_t bits = at.bits;
  unsigned bit_count = at.bit_count;
  Time time = at.time;
  std::uint64_t instructions = 0;
  Node* node = nullptr;
  Run* out = walk.runs.data() + walk.runs.size;
  Run* limit = out;

  const auto leave = [&](Stop stop) {
    at.address = address;
    at.bits = bits;
    at.bit_count = bit_count;
    at.time = time;
    walk.instructions += instructions;
    walk.runs.size = static_cast<std::size_t>(out - walk.runs.data());
    return stop;
  };

  for (;; time = std::max(time, walk.due)) {
    if (bit_count == 0) {
      if (!walk.at_branch()) return leave(Stop::done);
      if (walk.step->kind == Step::Kind::bits) {
        bits = walk.step->value;
        bit_count = walk.step->count;
        ++walk.step;
      }
    }
    // With no bits at all, the next step is a target. Otherwise the loop ends when `floor` bits are
    // left, which is after one branch if a time is due.
    const bool has_bits = bit_count != 0;
    const unsigned floor = !has_bits ? ~0U : every_run && walk.due > time ? bit_count - 1 : 0;

    do {
      if (node == nullptr) [[unlikely]] {
        node = code.block_at(address);
        if (node == nullptr) return leave(Stop::no_code);
      }
      if (out == limit) [[unlikely]] {
        if (walk.loops_for_ever(address, bit_count)) return leave(Stop::endless_loop);
        walk.runs.size = static_cast<std::size_t>(out - walk.runs.data());
        if (walk.runs.size == walk.most_runs) return leave(Stop::paused);
        if (!walk.runs.reserve()) return leave(Stop::over_limit);
        out = walk.runs.data() + walk.runs.size;
        limit = out + std::min(RunBuffer::room, walk.most_runs - walk.runs.size);
      }

      // Nearly all the time goes here. A block that needs no bit has the same link twice, so the
      // chase neither branches on the bit nor waits to learn which kind of block this is.
      Node* next = nullptr;
      if constexpr (every_run) {
        const unsigned most_needed = has_bits ? 1 : 0;
        unsigned needed = 0;
        while ((needed = node->bits_needed) <= most_needed &&
               (next = node->links[bits >> 63]) != nullptr) {
          *out++ = {address, node, time};
          instructions += node->count;
          address = address + static_cast<std::uint64_t>(std::int64_t{node->distances[bits >> 63]});
          node = next;
          bits <<= needed;
          bit_count -= needed;
          if (bit_count == floor || out == limit) break;
        }
      } else if (instructions != 0 && node->bits_needed != Node::not_plain) {
        for (unsigned used = Leaps::most_bits; used == Leaps::most_bits && bit_count != floor;) {
          const auto& leap = walk.leaps->from(*node, bits, std::min(bit_count, Leaps::most_bits));
          used = leap.bits_used;
          instructions += leap.instructions;
          address = address + static_cast<std::uint64_t>(leap.distance);
          node = leap.to;
          bits <<= used;
          bit_count -= used;
        }
      }
      if (bit_count == floor || out == limit) continue;

      *out++ = {address, node, time};
      instructions += node->count;
      if (node->is_direct()) {
        if (node->pushes()) at.stack.push(node->end(address));
        next = node->links[1] != nullptr ? node->links[1] : code.link(*node, address, true);
        address = node->target(address);
        node = next;
      } else if (node->ending == Ending::conditional) {
        if (!has_bits) return leave(Stop::mismatch);
        const bool taken = (bits >> 63) != 0;
        bits <<= 1;
        --bit_count;
        next =
            node->links[taken] != nullptr ? node->links[taken] : code.link(*node, address, taken);
        address = taken ? node->target(address) : node->end(address);
        node = next;
      } else if (node->ending == Ending::ret && has_bits) {
        if ((bits >> 63) == 0) return leave(Stop::mismatch);
        const auto caller = at.stack.pop();
        if (!caller) return leave(Stop::empty_stack);
        bits <<= 1;
        --bit_count;
        address = *caller;
        node = code.block_at(address);
      } else {
        if (!walk.has_target(bit_count)) return leave(Stop::mismatch);
        if (node->ending == Ending::ret) at.stack.pop();
        if (node->pushes()) at.stack.push(node->end(address));
        const Step& target = *walk.step++;
        address = Address{target.value};
        walk.confirmed = static_cast<std::size_t>(out - walk.runs.data());
        time = std::max(time, walk.due);
        if (walk.leaves_segment(target)) return leave(Stop::done);
        node = code.block_at(address);
        break;
      }
    } while (bit_count != floor);
  }
}

}  // namespace

Stop walk_graph(Walk& walk) {
  return walk.leaps == nullptr ? chase<true>(walk) : chase<false>(walk);
}

}  // namespace ptsb::flow
