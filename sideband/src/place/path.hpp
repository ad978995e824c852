// A path is one choice of candidates for the segments so far. This keeps just what the rules need
// to know about those choices for later segments.
#pragma once

#include "place/trial_walk.hpp"

namespace ptsb::flow {

// Where and how a thread's user code last stopped, according to one path.
struct ThreadStop {
  const ThreadLife* thread = nullptr;
  const Slice* slice = nullptr;
  Tick tick{};    // it stopped no earlier
  CodeView code;  // that it ran last; with no program, merging has made this stop unknown
  ResumePoint resume;
  Callers callers;
  std::array<ResumePoint, 2> signal_returns{};  // where signal handlers may return to, latest first
  std::optional<Address> handler;  // where it last started unexpectedly, as in a signal handler

  bool operator==(const ThreadStop&) const = default;
};

struct Path {
  const Slice* slice = nullptr;  // of the last segment; null at the start
  const ThreadLife* thread = nullptr;
  const Program* program = nullptr;  // of the last user code
  ByLayer<std::uint32_t> oldest{};   // the oldest versions that are still possible
  bool hides_switches = true;        // the thread may have changed unseen in the last segment
  // Since the last PSB it ran code whose mappings have no known order, so its return stack may be
  // wrong too.
  bool ran_unordered_code = false;
  std::vector<ThreadStop> stops;  // latest first

  [[nodiscard]] const ThreadStop* stop_of(const ThreadLife* of) const;
  // Extends the path by a segment.
  void add(const Segment& segment, const Candidate& candidate, const VersionRanges& versions,
           const TrialWalk& trial);
  // Forgets what differs between the two, so that it allows all that either path does.
  void merge(const Path& other);

  bool operator==(const Path&) const = default;
};

}  // namespace ptsb::flow
