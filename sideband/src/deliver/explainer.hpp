// Says why trace went to a thread, wherever the thread or the doubt changes.
#pragma once

#include "deliver/decoded_piece.hpp"

namespace ptsb::flow {

class Explainer {
 public:
  explicit Explainer(std::size_t buffers) : last_(buffers) {}

  // Takes the entries in merged order. Gives the event that comes before this one, if any.
  std::optional<Event> before(const Entry& entry);

 private:
  std::vector<std::optional<std::tuple<const ThreadLife*, Doubt>>> last_;  // by buffer
};

}  // namespace ptsb::flow
