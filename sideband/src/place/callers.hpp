// Tracks the innermost return addresses of a thread, for the rule `callers`. Threads that wait in
// the same system call resume at the same address, but return to different callers.
#pragma once

#include <boost/container/static_vector.hpp>
#include <span>

#include "sideband/items.hpp"

namespace ptsb::flow {

// Innermost first.
using Callers = boost::container::static_vector<Address, 4>;

// What a segment does to the call stack that it starts with.
struct CallEffect {
  Callers returned_to;       // the targets of returns whose calls came before the segment
  Callers unreturned;        // the return addresses of calls that have not returned
  bool keeps_older = false;  // the rest of the older stack is still valid after it

  // `next` is where the last run leads.
  static CallEffect of(std::span<const Run> runs, std::optional<Address> next);
  // The callers after the segment, given those before it.
  [[nodiscard]] Callers applied_to(const Callers& before) const;
  // How many of the first returns go to these callers.
  [[nodiscard]] std::size_t agreed_with(const Callers& callers) const;
  [[nodiscard]] bool contradicts(const Callers& callers) const;
};

}  // namespace ptsb::flow
