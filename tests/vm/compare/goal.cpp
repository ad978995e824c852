#include "goal.hpp"

#include <sstream>
#include <stdexcept>

namespace ptsb::vm {

Goal::Goal(const std::string& text) : exact_(text == "exact") {
  if (exact_) return;
  std::istringstream parts(text);
  const bool has_share = parts >> least_percent_ && parts.get() == '%';
  if (!has_share || (parts.get() != ',' && !parts.eof())) {
    throw std::runtime_error("'" + text + "' is no goal");
  }
  for (std::string cause; std::getline(parts, cause, ',');) allowed_causes_.insert(cause);
}

std::optional<std::string> Goal::shortfall(const Tally& tally) const {
  if (tally.verdict() == Verdict::exact) return std::nullopt;
  if (exact_) return "must be exact";
  if (tally.verdict() == Verdict::wrong) return "must not be wrong";
  for (const auto& [cause, count] : tally.gaps) {
    if (!allowed_causes_.contains(cause)) return "must not blame " + cause;
  }
  if (tally.right == 0) return "must have something right";
  if (tally.percent_right() >= least_percent_) return std::nullopt;
  std::ostringstream text;
  text << "must have " << least_percent_ << "% right";
  return text.str();
}

}  // namespace ptsb::vm
