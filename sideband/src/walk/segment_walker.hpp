// Walks one whole segment. It runs one of the two walkers over the packets, follows the direct
// branches from the last packet to the segment's end, and after an error goes on at the next TIP.
#pragma once

#include <set>

#include "sideband/flow.hpp"
#include "walk/walk.hpp"

namespace ptsb::flow {

// Why, where and when flow was lost.
struct WalkError {
  GapCause cause = GapCause::mismatch;
  Address address{};
  const code::Missing* missing = nullptr;
  const CodeFile* mismatched_file = nullptr;  // the code at `address`, if the trace contradicts it
  std::uint64_t offset = 0;
  Time time{};
};

// Runs with no gap between them. It may be empty.
struct RunSequence {
  std::size_t first_run = 0, end_run = 0;
  std::uint64_t instructions = 0;
  std::uint64_t offset = 0;
  std::optional<Address> next;     // where the last run led, if that is known
  std::optional<WalkError> error;  // what ended it early
};

struct WalkResult {
  std::vector<RunSequence> sequences;  // a new one starts after each error
  bool mismatched = false;             // the trace contradicts the code somewhere in the segment
  std::set<const CodeFile*> suspect_files;  // the files that may be at fault for that
  // If the segment ends inside a loop of direct branches, which makes no packets: the loop's first
  // blocks.
  std::vector<Run> cycle;
};

// How many of a segment's packets a walk has used.
struct PacketPosition {
  std::size_t packet = 0;  // the index of the first that it has not begun to use
  unsigned tnt_left = 0;   // unused TNT bits of the packets before that one
};

// Each job has its own.
class SegmentWalker {
 public:
  SegmentWalker(const code::CodeFinder& finder, const TraceConfig& config)
      : code_(finder), config_(config) {}

  // Appends to `runs`, and updates `at`. Without `keep_runs`, most blocks are only counted. The
  // result is valid until the next call.
  const WalkResult& walk(const Scan& scan, const Segment& segment, const CodeView& view,
                         Walker walker, WalkState& at, RunBuffer& runs, bool keep_runs = true);
  // How many packets walk() uses for its first `count` runs, which must lie before any error.
  PacketPosition position_after(std::size_t count, const Segment& segment, const CodeView& view,
                                WalkState at, RunBuffer& runs);
  // The cursor, still set to the code of the last walk.
  [[nodiscard]] CodeCursor& code() { return code_; }

 private:
  Walk begin(const Segment& segment, const CodeView& view, WalkState& at, RunBuffer& runs);
  void find_cycle(const Scan& scan, WalkState& at);
  WalkStatus follow(Walk& walk, Walker walker);
  WalkStatus walk_to_end(Walk& walk, const Segment& segment);
  [[nodiscard]] bool leaves_at(const BlockNode& node, Address address, const Segment& segment);
  [[nodiscard]] bool passes_filters(Address address);
  WalkError handle_error(Walk& walk, WalkStatus status, RunSequence& sequence,
                         const Segment& segment);

  CodeCursor code_;
  const TraceConfig& config_;
  std::optional<LibiptWalker> libipt_;
  std::optional<TntTable> tnt_table_;
  WalkResult walked_;
};

}  // namespace ptsb::flow
