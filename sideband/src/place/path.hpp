// What a way through the segments so far has settled, as far as later segments depend on it.
#pragma once

#include "place/trial.hpp"

namespace ptsb::flow {

// What a path knows of a thread that it has seen in user code.
struct ThreadStop {
  const ThreadLife* thread = nullptr;
  const Slice* slice = nullptr;
  Tick tick{};    // it stopped no earlier
  CodeView code;  // that it ran last; has no program if paths that differ here were merged
  Departure departure;
  Callers callers;
  std::array<Departure, 2> signalled{};  // where signal handlers may return to, latest first
  std::optional<Address> handler;        // where it last went with no reason to

  bool operator==(const ThreadStop&) const = default;
};

struct Path {
  const Slice* slice = nullptr;  // null at the start
  const ThreadLife* thread = nullptr;
  const Program* program = nullptr;  // of the last user code
  ByLayer<std::uint32_t> oldest{};   // versions that it and the kernel can still be in
  bool hides_switches = true;        // the thread may have changed unseen in the last segment
  bool ran_unordered_code = false;   // since the last PSB, so the return stack may be wrong too
  std::vector<ThreadStop> stops;     // latest first

  [[nodiscard]] const ThreadStop* stop_of(const ThreadLife* of) const;
  // Extends the path by a segment.
  void add(const Segment& segment, const Candidate& candidate, const VersionRanges& versions,
           const Trial& trial);
  // Forgets what differs, so that it allows all that either path does.
  void merge(const Path& other);

  bool operator==(const Path&) const = default;
};

}  // namespace ptsb::flow
