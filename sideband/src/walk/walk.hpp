// What the two walkers share. A walker follows a segment's TNT and TIP packets through its code,
// and writes a run for each basic block that ran. It knows nothing of threads or sideband.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <memory>
#include <utility>

#include "packets/scan.hpp"
#include "walk/code_view.hpp"
#include "walk/return_stack.hpp"
#include "walk/superblocks.hpp"

namespace ptsb::flow {

// The state that a walk carries from one segment to the next.
struct WalkState {
  std::optional<Address> address;  // the next IP; missing while flow is lost
  std::uint64_t tnt = 0;           // TNT bits that are not yet used, the oldest in the top bit
  unsigned tnt_count = 0;
  std::uint8_t overtaken_by = 0;  // as in a Packet, if `address` is the TIP that ends a gap
  bool is_guess = false;          // `address` follows from a guess, and no TIP has come since
  Time time{};
  ReturnStack stack;
  bool stack_is_complete = false;  // no call since the last PSB has been missed

  std::optional<Address> user_resume;  // where the last user code will resume
  // Saved while the kernel's code cannot be followed. That is rare, and states are often copied.
  std::shared_ptr<const ReturnStack> user_stack;
};

// A vector of runs whose spare room is uninitialized, so that a walker can write straight to it.
class RunBuffer {
 public:
  static constexpr std::size_t most = 1 << 24;
  // The least that it grows by. Small, since each of thousands of trace buffers can hold a
  // RunBuffer.
  static constexpr std::size_t room = 256;

  // Makes sure that `room` more runs fit. False if it has reached its limit.
  bool reserve() { return (size < limit && size + room <= capacity_) || grow(); }
  [[nodiscard]] Run* data() const { return runs_.get(); }
  [[nodiscard]] std::span<const Run> from(std::size_t first) const {
    return {data() + first, size - first};
  }
  [[nodiscard]] bool push(const Run& run) {
    if (size == capacity_ && !reserve()) return false;
    data()[size++] = run;
    return true;
  }

  std::size_t size = 0, limit = most;
  bool has_overflowed = false;

 private:
  bool grow();

  struct Free {
    void operator()(Run* runs) const { std::free(runs); }
  };
  std::unique_ptr<Run, Free> runs_;
  std::size_t capacity_ = 0;
};

// The flow that walks have taken by superblocks, and so have left out of their runs.
struct Strides {
  // Strides that come right before the run with this index.
  struct Insertion {
    std::size_t run = 0, first = 0, count = 0;
  };

  void clear() {
    all.clear();
    insertions.clear();
  }

  boost::container::vector<Stride> all;
  std::vector<Insertion> insertions;
};

std::uint64_t instructions_in(std::span<const Run> runs);

// Is given each address in a chain of direct branches, and notices when the chain repeats (Brent's
// algorithm).
class CycleDetector {
 public:
  bool repeats(Address address) {
    if ((seen_ != 0 && address == checkpoint_) || seen_ == most_direct_branches) return true;
    if (std::has_single_bit(++seen_)) checkpoint_ = address;
    return false;
  }

 private:
  // A chain this long is taken to be an endless loop.
  static constexpr std::size_t most_direct_branches = 1 << 16;

  Address checkpoint_{};
  std::size_t seen_ = 0;
};

enum class WalkStatus : std::uint8_t {
  done,
  no_code,
  mismatch,
  endless_loop,
  empty_stack,
  no_tnt,
  goes_on,  // with no error, but not yet at the end of the segment
  over_limit,
  run_limit,  // Walk::most_runs or Walk::visits_left is used up
};

// The input and output of one call of a walker. It appends runs from `at.address` on, and stops
// right after the branch that uses the last packet. If it stops earlier, `packet` is the first that
// it has not begun to use.
struct Walk {
  static constexpr std::size_t no_limit = ~std::size_t{0};

  const Packet* packet;
  const Packet* end;
  WalkState& at;
  CodeCursor& code;
  SuperblockCache& superblocks;
  RunBuffer& runs;
  std::uint64_t instructions = 0;
  std::size_t confirmed_runs = 0;  // the runs before this index led to a TIP
  // A time in the trace holds only from the next branch on; code before that may have run earlier.
  Time pending_time{};

  // Call this every so many runs. If no packet was used since the last call, it looks ahead once
  // for a cycle of direct branches.
  bool loops_for_ever(Address address, unsigned tnt_left) {
    if (const std::pair now{packet, tnt_left}; std::exchange(asked_at, now) != now) {
      looked_ahead = false;
      return false;
    }
    return !is_known_to_end && !std::exchange(looked_ahead, true) && leads_into_cycle(address);
  }
  [[nodiscard]] bool leads_into_cycle(Address address) const;
  std::pair<const Packet*, unsigned> asked_at{};
  bool looked_ahead = false;
  bool is_known_to_end = false;

  // Skips timing packets. Returns whether a TNT or TIP follows.
  bool at_branch() {
    for (; packet != end; ++packet) {
      if (packet->is_branch()) return true;
      pending_time = std::max(pending_time, Time{packet->value});
    }
    return false;
  }
  // Appends a run of the block at `at.address`. False past the limit.
  [[nodiscard]] bool add_run(const BlockNode& node) {
    instructions += node.count;
    return runs.push({*at.address, &node, at.time});
  }
  void load_tnt() {
    at.tnt = packet->value;
    at.tnt_count = packet->count;
    ++packet;
  }
  // Whether the next packet is a TIP that an indirect branch can use now. Some processors defer a
  // TIP until the TNT packet for the branches after it is full.
  [[nodiscard]] bool has_tip(unsigned tnt_left) {
    return at_branch() && packet->kind == Packet::Kind::tip && tnt_left <= packet->count;
  }
  // Whether the segment ends with this TIP. TNT bits that are then left belong to the next segment.
  [[nodiscard]] bool leaves_segment(const Packet& tip) const {
    return &tip + 1 == end && ends_at_tip;
  }
  // The same walk, but only up to and through this TIP. `end` gives all of it.
  [[nodiscard]] Walk through(const Packet* tip) const {
    Walk part = *this;
    part.counts_only = false;
    part.strides = nullptr;
    if (tip != end) {
      part.end = tip + 1;
      part.ends_at_tip = true;
    }
    return part;
  }
  // Whether `part` has all of this walk's packets, and ends in the same way.
  [[nodiscard]] bool ends_with(const Walk& part) const {
    return part.end == end && part.ends_at_tip == ends_at_tip;
  }
  bool ends_at_tip = false;
  // The walker need write only its first and last run, and those at the watched address. Runs
  // then cannot be taken back after a mismatch.
  bool counts_only = false;
  Strides* strides = nullptr;          // with `counts_only`: all flow goes either here or to `runs`
  std::size_t visits_left = no_limit;  // to the watched address, before counting stops there
  std::size_t most_runs = no_limit;    // stop at this size of `runs`; graph walker only
};

// Whether only a TNT bit can say where the block leads.
inline bool needs_tnt(const Block& block, const TraceConfig& config) {
  return block.ending == Ending::conditional ||
         (block.ending == Ending::ret && config.compresses_returns);
}

WalkStatus walk_graph(Walk& walk);
// Takes superblocks for as long as nothing unusual happens, and writes no runs. It leaves at least
// one block of the walk. Returns how many blocks to take by their links before the next call.
std::size_t take_superblocks(Walk& walk);

// Keeps a libipt decoder and its images. Each job has its own.
class LibiptWalker {
 public:
  explicit LibiptWalker(const pt_config& config);
  ~LibiptWalker();
  WalkStatus walk(Walk& walk);

 private:
  class Decoder;
  std::unique_ptr<Decoder> decoder_;
};

}  // namespace ptsb::flow
