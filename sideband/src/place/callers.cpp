#include "place/callers.hpp"

#include <algorithm>
#include <boost/container/small_vector.hpp>

namespace ptsb::flow {

CallEffect CallEffect::of(std::span<const Run> runs, std::optional<Address> next) {
  CallEffect effect{.keeps_older = true};
  boost::container::small_vector<Address, 64> stack;
  for (const Run& run : runs) {
    const Ending ending = run.block->ending;
    if (ending == Ending::call || ending == Ending::indirect_call) {
      stack.push_back(run.address + run.block->size);
    }
    if (ending != Ending::ret) continue;
    const std::optional<Address> target = &run != &runs.back() ? (&run)[1].address : next;
    if (!stack.empty() && target == stack.back()) {
      stack.pop_back();
    } else if (stack.empty() && target && effect.keeps_older &&
               effect.returned_to.size() != Callers::static_capacity) {
      effect.returned_to.push_back(*target);
    } else {
      // The returns go deeper than is tracked, or the program has unwound or switched its stack.
      stack.clear();
      effect.keeps_older = false;
    }
  }
  effect.unreturned.assign(
      stack.rbegin(),
      stack.rbegin() + std::min<std::ptrdiff_t>(std::ssize(stack), Callers::static_capacity));
  return effect;
}

Callers CallEffect::applied_to(const Callers& before) const {
  Callers after = unreturned;
  if (!keeps_older || contradicts(before)) return after;
  for (std::size_t i = returned_to.size(); i < before.size() && after.size() != after.capacity();
       ++i) {
    after.push_back(before[i]);
  }
  return after;
}

std::size_t CallEffect::agreed_with(const Callers& callers) const {
  return static_cast<std::size_t>(
      std::mismatch(returned_to.begin(), returned_to.end(), callers.begin(), callers.end()).first -
      returned_to.begin());
}

bool CallEffect::contradicts(const Callers& callers) const {
  return agreed_with(callers) < std::min(returned_to.size(), callers.size());
}

}  // namespace ptsb::flow
