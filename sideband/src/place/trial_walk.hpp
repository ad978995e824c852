// A trial walk follows a segment through one candidate's code only to see what the rules ask about:
// whether the code fits, where the thread stops, and whether it passes __switch_to. Its runs are
// thrown away.
#pragma once

#include "place/callers.hpp"
#include "place/candidates.hpp"
#include "place/counted_walks.hpp"
#include "sideband/lookup_cache.hpp"
#include "walk/segment_walker.hpp"

namespace ptsb::flow {

// Where a thread's user code stopped, and so where it is expected to resume.
struct ResumePoint {
  std::optional<Address> address;  // of its next instruction
  std::optional<Address> block;    // the start of the block that it ran last
  bool may_be_system_call = true;
  bool may_be_sigreturn = true;

  // A restarted system call resumes two bytes earlier. `int` and `sysenter` resume two bytes later.
  [[nodiscard]] bool resumes_at(Address begin) const {
    constexpr std::uint64_t system_call_size = 2;
    return address &&
           (begin == *address || (may_be_system_call && (begin + system_call_size == *address ||
                                                         begin == *address + system_call_size)));
  }
  bool operator==(const ResumePoint&) const = default;
};

struct TrialWalk {
  CodeView code;
  VersionDependence dependence;
  std::uint64_t flow_hash = 0;  // of the instructions that ran; 0 if there is nothing to compare
  WalkState after;
  std::uint64_t start_hash = 0, end_hash = 0;  // of the walk's state before and after it

  bool mismatched = false;                     // the trace contradicts the code
  bool unmapped = false;                       // it runs where nothing is mapped
  bool lacks_code = false;                     // it runs code that cannot be found
  std::optional<Address> missing_jit_address;  // the first in anonymous memory with no JIT code

  // For user code.
  ResumePoint resume;
  CallEffect calls;
  bool begins_after_system_call = false;

  // For kernel code.
  bool switches = false;        // its first instruction is the first of __switch_to
  bool hides_switches = false;  // some of it was not followed, or __switch_to is not known
  // A later run that enters __switch_to. Of several it is the middle one, so that cuts halve the
  // work.
  std::optional<WalkStop> later_switch;
};

// Each job has its own.
class TrialWalker {
 public:
  // `counted` is given each walk, unless it is null.
  TrialWalker(SegmentWalker& walker, const TraceConfig& config, CountedWalks* counted)
      : walker_(walker), config_(config), counted_(counted) {}

  // Without this, TrialWalk::calls stays empty, and most user code need only be counted.
  void track_callers(bool wanted) { tracks_callers_ = wanted; }
  struct Options {
    std::optional<Address> switch_address;
    bool has_alternatives = false;  // if not, __switch_to is not looked for
    bool is_hashed = false;         // hash_last_flow() is sure to follow
    bool stops_at_switch = false;
  };
  // Fills in `trial`, which must come with its `code` and `start_hash`. Or else, with
  // `stops_at_switch`, says where the walk was about to enter __switch_to.
  std::optional<PacketPosition> walk(const Scan& scan, const Segment& segment,
                                     const WalkState& start, const Options& options,
                                     TrialWalk& trial);
  // For TrialWalk::flow_hash. Call it right after walk(), while its arguments live.
  std::uint64_t hash_last_flow();
  PacketPosition position_before(WalkStop run, const Segment& segment, const WalkState& start,
                                 const CodeView& code);
  // The runs up to the first error. Valid until the next call.
  std::span<const Run> runs_of(const Scan& scan, const Segment& segment, WalkState start,
                               const CodeView& code);

 private:
  void repeat_with_runs(WalkState& at);
  [[nodiscard]] ResumePoint resume_point_of(const Segment& segment, const WalkResult& walked,
                                            const WalkState& at);
  [[nodiscard]] bool follows_system_call(Address address);

  SegmentWalker& walker_;
  const TraceConfig& config_;
  CountedWalks* counted_;
  bool tracks_callers_ = true;
  RunBuffer runs_;
  struct LastWalk {
    const Scan* scan = nullptr;
    const Segment* segment = nullptr;
    const WalkState* start = nullptr;
    CodeView code;
    bool has_runs = false;
    const WalkResult* result = nullptr;
  } last_;
  LookupCache<std::uint64_t> run_hashes_;
};

}  // namespace ptsb::flow
