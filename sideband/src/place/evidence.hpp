// The rules that judge one step of a path: giving the next segment to a candidate.
#pragma once

#include "place/path.hpp"

namespace ptsb::flow {

// What is the same for all steps to one segment.
struct Setting {
  const Timeline& timeline;
  const TraceConfig& config;
  const Segment* previous;  // null at the start
  const Segment& segment;
  Tick elsewhere_until{};  // without switch records: other CPUs have trace up to here
  // The AUX records of stops right before and after it. Only kernel trace shows where those are.
  const Anchor *stop_before = nullptr, *stop_after = nullptr;
};

// The candidate's versions that the path still allows.
VersionRanges versions_left(const Setting& setting, const Path& path, const Candidate& candidate,
                            Objection& objection);

// What speaks against the step, once the segment has been walked in the candidate's code.
void judge(const Setting& setting, const Path& path, const Candidate& candidate, const Trial& trial,
           Objection& objection);

}  // namespace ptsb::flow
