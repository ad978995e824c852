// Walks one segment to its end, and goes on after whatever stops it.
#pragma once

#include <set>

#include "sideband/flow.hpp"
#include "walk/walk.hpp"

namespace ptsb::flow {

struct Fault {
  GapCause cause = GapCause::mismatch;
  Address address{};
  const code::Missing* missing = nullptr;
  const CodeFile* misfit = nullptr;  // the code at `address`, if the trace contradicts it
  std::uint64_t offset = 0;
  Time time{};
};

// Runs with nothing missing between them; there may be none.
struct Leg {
  std::size_t first_run = 0, end_run = 0;
  std::uint64_t instructions = 0;
  std::uint64_t offset = 0;
  std::optional<Address> next;
  std::optional<Fault> fault;  // that ended it
};

struct Walked {
  std::vector<Leg> legs;
  bool mismatched = false;             // the trace contradicts the code somewhere in the segment
  std::set<const CodeFile*> suspects;  // where it may do so
  std::vector<Run> cycle;  // that it ends in, if going round takes no packet; at most its start
};

// How much of a segment's trace has been used.
struct Progress {
  std::size_t step = 0;    // the first that has not been begun
  unsigned bits_left = 0;  // of the TNT bits before it
};

// One for each job.
class SegmentWalker {
 public:
  SegmentWalker(const code::CodeFinder& finder, const TraceConfig& config)
      : code_(finder), config_(config) {}

  // Appends to `runs`. The result is valid until the next call.
  const Walked& walk(const Scan& scan, const Segment& segment, const CodeView& view, Walker walker,
                     Position& at, RunBuffer& runs, bool every_run = true);
  // How far walk() gets with its first `count` runs, which must lie before any fault.
  Progress progress_after(std::size_t count, const Segment& segment, const CodeView& view,
                          Position at, RunBuffer& runs);
  // As the last walk left it.
  [[nodiscard]] CodeCursor& code() { return code_; }

 private:
  Walk begin(const Segment& segment, const CodeView& view, Position& at, RunBuffer& runs);
  void find_cycle(const Scan& scan, Position& at);
  Stop follow(Walk& walk, Walker walker);
  Stop finish(Walk& walk, const Segment& segment);
  [[nodiscard]] bool leaves_at(const Node& node, Address address, const Segment& segment);
  [[nodiscard]] bool passes_filters(Address address);
  Fault lose_flow(Walk& walk, Stop stop, Leg& leg, const Segment& segment);

  CodeCursor code_;
  const TraceConfig& config_;
  std::optional<LibiptWalker> libipt_;
  std::optional<Leaps> leaps_;
  Walked walked_;
};

}  // namespace ptsb::flow
