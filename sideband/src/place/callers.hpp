// The innermost return addresses of a thread. Threads that wait at one system call differ in these.
#pragma once

#include <boost/container/static_vector.hpp>
#include <span>

#include "sideband/items.hpp"

namespace ptsb::flow {

// Innermost first.
using Callers = boost::container::static_vector<Address, 4>;

// What a segment does to the stack that it starts with.
struct CallEffect {
  Callers returned_to;       // by returns whose calls came before it
  Callers opened;            // by calls that have not returned
  bool keeps_older = false;  // the callers from before it follow, less those returned to

  // `next` is where the last run leads.
  static CallEffect of(std::span<const Run> runs, std::optional<Address> next);
  [[nodiscard]] Callers applied_to(const Callers& before) const;
  // How many of the first returns go to these callers.
  [[nodiscard]] std::size_t agreed_with(const Callers& callers) const;
  [[nodiscard]] bool contradicts(const Callers& callers) const;
};

}  // namespace ptsb::flow
