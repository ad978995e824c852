// Follows the cached block graph: a taken/not-taken bit costs one pointer chase.
#include <new>

#include "flow/walk.hpp"

namespace ptsb::flow {

bool RunBuffer::reserve() {
  if (size + stride <= capacity_) return true;
  if (size >= most) return false;
  const std::size_t capacity = size + size / 2 + stride;
  void* grown = std::realloc(data(), capacity * sizeof(Run));
  if (grown == nullptr) throw std::bad_alloc();
  std::ignore = runs_.release();
  runs_.reset(static_cast<Run*>(grown));
  capacity_ = capacity;
  return true;
}

// One function, with its state in locals: as members they would be reloaded after each store.
Stop walk_graph(Walk& walk) {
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
  const Step* step_at_limit = nullptr;
  unsigned bits_at_limit = 0;

  const auto leave = [&](Stop stop) {
    at.address = address;
    at.bits = bits;
    at.bit_count = bit_count;
    at.time = time;
    walk.instructions += instructions;
    walk.runs.size = static_cast<std::size_t>(out - walk.runs.data());
    return stop;
  };

  for (;;) {
    time = std::max(time, walk.due);
    if (bit_count == 0) {
      if (!walk.at_branch()) return leave(Stop::done);
      if (walk.step->kind == Step::Kind::bits) {
        bits = walk.step->value;
        bit_count = walk.step->count;
        ++walk.step;
      }
    }
    // The inner loop ends when this many bits are left: after one branch if a time is due, and
    // with no bits at all only at a target.
    const unsigned floor = bit_count == 0 ? ~0U : walk.due > time ? bit_count - 1 : 0;

    do {
      if (node == nullptr) [[unlikely]] {
        node = code.block_at(address);
        if (node == nullptr) return leave(Stop::no_code);
      }
      if (out == limit) [[unlikely]] {
        if (step_at_limit == walk.step && bits_at_limit == bit_count) {
          return leave(Stop::endless_loop);
        }
        step_at_limit = walk.step;
        bits_at_limit = bit_count;
        walk.runs.size = static_cast<std::size_t>(out - walk.runs.data());
        if (!walk.runs.reserve()) return leave(Stop::over_limit);
        out = walk.runs.data() + walk.runs.size;
        limit = out + RunBuffer::stride;
      }
      *out++ = {address, node, time};
      instructions += node->count;

      if (node->is_plain || node->ending == Ending::call) [[likely]] {
        const unsigned needed = node->bits_needed;
        if (needed > bit_count) [[unlikely]]
          return leave(Stop::mismatch);
        if (!node->is_plain) at.stack.push(node->end(address));
        // Both links of an unconditional block are the same, so the chase need not wait to learn
        // which kind this is.
        Node* next = node->links[bits >> 63];
        const std::uint64_t taken = (bits >> 63) | (needed ^ 1);
        bits <<= needed;
        bit_count -= needed;
        if (next != nullptr) [[likely]] {
          address = node->end(address) +
                    (static_cast<std::uint64_t>(std::int64_t{node->displacement}) & -taken);
        } else {
          next = code.link(*node, address, taken != 0);
          address = taken != 0 ? node->target(address) : node->end(address);
        }
        node = next;
      } else if (node->ending == Ending::ret && bit_count != 0) {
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
        if (walk.leaves_segment(target)) return leave(Stop::done);
        node = code.block_at(address);
        break;
      }
    } while (bit_count != floor);
  }
}

}  // namespace ptsb::flow
