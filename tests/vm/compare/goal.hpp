// What a decoder must reach on a case.
#pragma once

#include <optional>
#include <set>

#include "tally.hpp"

namespace ptsb::vm {

class Goal {
 public:
  // "exact", or a share and the causes of gaps that are allowed, as in "90%,no_thread". Throws
  // std::runtime_error for any other text.
  explicit Goal(const std::string& text);

  // Nothing, if the goal is reached. No goal allows a wrong listing, or one with nothing right.
  [[nodiscard]] std::optional<std::string> shortfall(const Tally& tally) const;

 private:
  bool exact_ = false;
  double least_percent_ = 0;
  std::set<std::string> allowed_causes_;
};

}  // namespace ptsb::vm
