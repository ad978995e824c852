// Makes the events for `ptsb decode --explain`. Wherever a buffer's thread or doubt changes, one
// names the rule that decided.
#pragma once

#include "deliver/decoded_piece.hpp"

namespace ptsb::flow {

class Explainer {
 public:
  explicit Explainer(std::size_t buffers) : last_(buffers) {}

  // Takes the items in merged order. Returns the event to deliver before this one, if any.
  std::optional<Event> before(const DecodedItem& decoded);

 private:
  std::vector<std::optional<std::tuple<const ThreadLife*, Doubt>>> last_;  // by buffer
};

}  // namespace ptsb::flow
