// The rules of placement. Each says how much it costs to extend a path by giving the next segment
// to one candidate, and rests on something that Linux or the processor does.
#pragma once

#include "place/path.hpp"

namespace ptsb::flow {

// What the rules know about a segment, whichever path and candidate they are applied to.
struct SegmentContext {
  const Timeline& timeline;
  const TraceConfig& config;
  const Segment* previous;  // null at the start
  const Segment& segment;
  Tick other_cpus_traced_until{};  // used only without switch records
  // The AUX records, if the kernel stopped the trace right before or right after the segment. Only
  // a kernel trace shows where it did.
  const Anchor *stop_before = nullptr, *stop_after = nullptr;
};

// The rules that need no walk. Returns those of the candidate's versions that the path still
// allows, and adds to `penalty` if it allows none.
VersionRanges versions_left(const SegmentContext& context, const Path& path,
                            const Candidate& candidate, Penalty& penalty);

// The other rules, for after the segment has been walked in the candidate's code. Adds to
// `penalty`.
void apply_rules(const SegmentContext& context, const Path& path, const Candidate& candidate,
                 const TrialWalk& trial, Penalty& penalty);

}  // namespace ptsb::flow
