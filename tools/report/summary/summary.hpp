// Says what a pass over a recording found, and what it missed.
#pragma once

#include <string>

#include "report/summary/tally.hpp"
#include "sideband/flow.hpp"

namespace ptsb::report {

bool is_complete(const Recording& recording, const Tally& tally);

std::string damage_summary(const Recording& recording);
std::string unverified_summary(const Recording& recording);
// Messages about damage, warnings, gaps and uncertain flow; empty if there is nothing to say.
std::string summary(const Recording& recording, const Tally& tally, bool with_remedies);

std::string statistics_text(const Tally& tally, const FlowProgress& progress);
std::string statistics_json(const Recording& recording, const Tally& tally,
                            const FlowProgress& progress);

}  // namespace ptsb::report
