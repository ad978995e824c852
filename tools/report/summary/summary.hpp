// Says what a pass over a recording found, and what it missed.
#pragma once

#include <string>

#include "report/summary/thread_counts.hpp"
#include "sideband/flow.hpp"

namespace ptsb::report {

// These give whole lines for standard error, or nothing.
std::string damage_summary(const Recording& recording);
std::string unverified_summary(const std::vector<CodeSource>& code);
// Damage, unverified files, warnings, gaps and uncertain flow.
std::string summary(const Recording& recording, const Completeness& result, const CodeNeeded& code,
                    bool with_remedies);

// The result of `ptsb stat`. `flow` has ended, and `threads` has counted all of its items.
std::string statistics_text(const Recording& recording, const Flow& flow,
                            const ThreadCounts& threads);
std::string statistics_json(const Recording& recording, const Flow& flow,
                            const ThreadCounts& threads);

}  // namespace ptsb::report
