#include "stacks/parked_stacks.hpp"

#include <algorithm>
#include <boost/container_hash/hash.hpp>

namespace ptsb::stacks {
namespace {

// A runtime's scheduler may run on top of the coroutine that it parks.
constexpr std::size_t most_frames_dropped = 24;
// A coroutine that has ended looks like one that is parked.
constexpr std::size_t most_parked_frames = 1 << 18;

// Visits each address and its size, innermost first, until `visit` gives true.
void for_each_resumption(const Stack& stack, const auto& visit) {
  const std::size_t floor =
      stack.details.size() - std::min(stack.details.size(), most_frames_dropped);
  for (std::size_t at = stack.details.size(); at-- > floor;) {
    const FrameDetails& frame = stack.details[at];
    if (frame.after_setjmp != Address{} && visit(frame.after_setjmp, at + 1)) return;
    if (frame.return_address != Address{} && at != 0 && visit(frame.return_address, at)) return;
  }
}

template <class Map, class Test>
void erase_entries(Map& map, const typename Map::key_type& key, const Test& test) {
  for (auto [entry, end] = map.equal_range(key); entry != end;)
    entry = test(entry->second) ? map.erase(entry) : std::next(entry);
}

}  // namespace

bool has_same_calls(const Stack& one, const Stack& other) {
  return std::ranges::equal(one.details, other.details, [](const auto& a, const auto& b) {
    return a.routine == b.routine && a.return_address == b.return_address &&
           a.after_setjmp == b.after_setjmp && a.suspends == b.suspends;
  });
}

std::optional<std::size_t> size_on_resuming(const Stack& stack, Address address) {
  std::optional<std::size_t> found;
  for_each_resumption(stack, [&](Address resume, std::size_t size) {
    if (resume == address) found = size;
    return found.has_value();
  });
  return found;
}

bool ParkedStacks::park(const Stack& stack) {
  std::size_t hash = 0;
  for (const FrameDetails& frame : stack.details)
    boost::hash_combine(hash, raw(frame.return_address));
  for (auto [same, end] = by_hash_.equal_range(hash); same != end; ++same) {
    if (has_same_calls(same->second->stack, stack)) return ++same->second->count, true;
  }
  if (frames_ + stack.frames.size() > most_parked_frames) return false;
  frames_ += stack.frames.size();
  const auto parked = all_.insert(all_.end(), {stack, 1, hash});
  by_hash_.emplace(hash, parked);
  for_each_resumption(stack, [&](Address address, std::size_t size) {
    if (size_on_resuming(stack, address) == size)
      by_address_.emplace(address, Resumption{parked, size});
    return false;
  });
  return true;
}

std::vector<ParkedStacks::Resumption> ParkedStacks::resuming_at(Address address) const {
  std::vector<Resumption> found;
  for (auto entry = by_address_.find(address);
       entry != by_address_.end() && entry->first == address && found.size() <= most_resumptions;
       ++entry) {
    found.push_back(entry->second);
  }
  return found;
}

void ParkedStacks::take(const Resumption& resumption) {
  const auto parked = resumption.parked;
  if (--parked->count != 0) return;
  for_each_resumption(parked->stack, [&](Address address, std::size_t) {
    erase_entries(by_address_, address,
                  [&](const Resumption& one) { return one.parked == parked; });
    return false;
  });
  erase_entries(by_hash_, parked->hash, [&](auto one) { return one == parked; });
  frames_ -= parked->stack.frames.size();
  all_.erase(parked);
}

}  // namespace ptsb::stacks
