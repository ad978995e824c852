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
  Doubt doubt = Doubt::none;       // if it rests on a guess after a gap
};

// How many of a segment's packets a walk has used.
struct PacketPosition {
  std::size_t packet = 0;  // the index of the first that it has not begun to use
  unsigned tnt_left = 0;   // unused TNT bits of the packets before that one
};

struct WalkResult {
  std::vector<RunSequence> sequences;  // a new one starts after each error, and around a guess
  bool ran_at_fup = false;  // the instruction that the FUP names ran, so it was no interrupt
  bool mismatched = false;  // the trace contradicts the code somewhere in the segment
  std::set<const CodeFile*> suspect_files;  // the files that may be at fault for that
  // If the segment ends inside a loop of direct branches, which makes no packets: the loop's first
  // blocks.
  std::vector<Run> cycle;
  std::optional<PacketPosition> stopped_at;  // see Options::stops_at_watched

  void clear() {
    sequences.clear();
    mismatched = ran_at_fup = false;
    if (!suspect_files.empty()) suspect_files.clear();
    cycle.clear();
    stopped_at.reset();
  }
};

// The start of one of a walk's runs.
struct WalkStop {
  std::size_t passed = 0;      // the runs before it
  bool counts_visits = false;  // only those at the watched address, and not the walk's first
};

// What is left to walk of a segment that is known to fit its code, with no gap and no guess.
struct UnwalkedSegment {
  UnwalkedSegment(const Segment& whole, const CodeView& code, const WalkState& start)
      : packets(whole.packets.begin(), whole.packets.end()), segment(whole), view(code), at(start) {
    segment.packets = packets;
  }

  const std::vector<Packet> packets;
  Segment segment;
  CodeView view;
  WalkState at;
  Time pending_time{};
};

// Each job has its own.
class SegmentWalker {
 public:
  SegmentWalker(const code::CodeFinder& finder, SharedBlocks& blocks, const TraceConfig& config)
      : code_(finder, blocks), config_(config) {}

  struct Options {
    Walker walker = Walker::graph;
    bool keep_runs = true;       // if not, most blocks are only counted
    bool guesses = false;        // after a gap, about deferred TIPs and returns
    Strides* strides = nullptr;  // see Walk::strides
    // A walk that only counts is given up where it first comes to the watched address with no
    // error.
    bool stops_at_watched = false;
  };

  // Appends to `runs`, and updates `at`. The result is valid until the next call.
  WalkResult& walk(const Scan& scan, const Segment& segment, const CodeView& view,
                   const Options& options, WalkState& at, RunBuffer& runs);
  [[nodiscard]] WalkResult& last_result() { return walked_; }
  // Counts a segment of user code that ends in a TIP.PGD, in the code that is selected. It gives 0
  // if anything is unusual, and `at` is then of no use.
  std::uint64_t count_until_disabled(const Segment& segment, WalkState& at, RunBuffer& runs);
  // Appends about `most_runs` more of its runs. False if those were the last.
  bool walk_on(UnwalkedSegment& rest, std::size_t most_runs, RunBuffer& runs);
  // The block that the FUP of an interrupted segment names, or null.
  const BlockNode* interrupted_block(const Segment& segment, const CodeView& view);
  // How many packets walk() uses up to a stop, which must lie before any error.
  PacketPosition position_at(WalkStop stop, const Segment& segment, const CodeView& view,
                             WalkState at, RunBuffer& runs);
  // Even a walk that only counts will give the runs at this address of the kernel.
  void watch(Address address) { superblocks_.watch(address); }
  // The cursor, still set to the code of the last walk.
  [[nodiscard]] CodeCursor& code() { return code_; }

 private:
  Walk begin(const Segment& segment, const CodeView& view, WalkState& at, RunBuffer& runs);
  WalkStatus add_sequence(const Scan& scan, Walk& walk, const Segment& segment, Walker walker,
                          bool to_end);
  WalkError handle_error(Walk& walk, WalkStatus status, RunSequence& sequence,
                         const Segment& segment);
  WalkStatus follow(Walk& walk, Walker walker);
  WalkStatus walk_without_tnt(Walk& walk);

  // These are in segment_end.cpp.
  WalkStatus walk_to_end(Walk& walk, const Segment& segment);
  WalkStatus walk_instructions(Walk& walk, std::uint64_t count);
  WalkStatus run_at_fup(Walk& walk, const Segment& segment);
  [[nodiscard]] bool leaves_at(const BlockNode& node, Address address, const Segment& segment);
  [[nodiscard]] bool passes_filters(Address address);
  void find_cycle(const Scan& scan, WalkState& at);

  // These are in deferred_tips.cpp.
  struct Guess {
    unsigned bits = 0;          // that are taken to belong after the TIP
    std::size_t sure_runs = 0;  // the same in all guesses that fit
  };
  std::optional<WalkStatus> walk_guess(const Scan& scan, Walk& walk, const Segment& segment);
  std::optional<Guess> guess_deferred_bits(const Walk& walk, const Segment& segment,
                                           std::uint8_t short_tnt);
  WalkStatus try_guess(const Walk& walk, const Segment& segment, const Packet* end,
                       std::uint8_t short_tnt, unsigned count, RunBuffer& runs);

  // These are in guessed_returns.cpp.
  void guess_return_from_gap(Walk& walk, WalkState at, const Segment& segment);
  bool guess_caller(Walk& walk, const Segment& segment);
  WalkStatus walk_guessed_return(const Scan& scan, Walk& walk, const Segment& segment);
  bool fits_after_return(const Walk& walk, WalkState from, const Segment& segment,
                         bool looks_ahead);

  CodeCursor code_;
  const TraceConfig& config_;
  std::optional<LibiptWalker> libipt_;
  SuperblockCache superblocks_;
  WalkResult walked_;
  bool guesses_returns_ = false;  // in this walk, and it is not inside a guess already
  RunBuffer guessed_[2];
  const Packet* next_sure_tip_ = nullptr;  // in this segment, once it has been searched for
};

}  // namespace ptsb::flow
