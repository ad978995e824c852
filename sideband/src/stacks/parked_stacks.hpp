// The stacks of a process's coroutines that are not running. Any of its threads may resume one.
#pragma once

#include <list>
#include <unordered_map>

#include "stacks/stack.hpp"

namespace ptsb::stacks {

class ParkedStacks {
 public:
  struct Parked {
    Stack stack;
    std::size_t count = 1;  // of coroutines that have these same calls
    std::uint64_t hash = 0;
  };
  // A way to go on: with the first `size` frames of a stack.
  struct Resumption {
    std::list<Parked>::iterator parked;
    std::size_t size = 0;

    // 0 is the frame that goes on, 1 its caller, and so on.
    [[nodiscard]] const FrameDetails& level(std::size_t level) const {
      return parked->stack.details[size - 1 - level];
    }
  };

  // More ways than this are not compared.
  static constexpr std::size_t most_resumptions = 256;

  // False if there is no room for it.
  bool park(const Stack& stack);
  // Up to one more than `most_resumptions`.
  [[nodiscard]] std::vector<Resumption> resuming_at(Address address) const;
  // One of the coroutines with that stack is running again.
  void take(const Resumption& resumption);
  [[nodiscard]] bool empty() const { return all_.empty(); }

 private:
  std::list<Parked> all_;
  std::size_t frames_ = 0;
  std::unordered_multimap<std::uint64_t, std::list<Parked>::iterator> by_hash_;
  std::unordered_multimap<Address, Resumption> by_address_;
};

// How many frames are left if the stack goes on at this address, after a call or a setjmp of one of
// its innermost frames.
std::optional<std::size_t> size_on_resuming(const Stack& stack, Address address);

}  // namespace ptsb::stacks
