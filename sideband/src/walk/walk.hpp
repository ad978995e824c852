// The narrow interface of a walker: follow branch packets through code. It knows no sideband.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <memory>

#include "packets/scan.hpp"
#include "walk/code_view.hpp"
#include "walk/leaps.hpp"

namespace ptsb::flow {

// The processor's stack for return compression: every near call pushes and every near return
// pops, compressed or not, and whichever thread runs.
class ReturnStack {
 public:
  void push(Address address) { entries_[++top_ % depth] = address; }
  std::optional<Address> pop() {
    if (top_ - bottom_ > depth) bottom_ = top_ - depth;
    if (top_ == bottom_) return {};
    return entries_[top_-- % depth];
  }
  void clear() { bottom_ = top_; }
  void drop_kernel_frames() {
    while (top_ != bottom_ && is_kernel(entries_[top_ % depth])) pop();
  }

 private:
  static constexpr std::size_t depth = 64;
  std::size_t top_ = 0;
  std::array<Address, depth> entries_{};
  std::size_t bottom_ = 0;
};

// What one segment leaves to the next.
struct Position {
  std::optional<Address> address;  // missing while flow is lost
  std::uint64_t bits = 0;          // not yet used, the oldest on top
  unsigned bit_count = 0;
  Time time{};
  ReturnStack stack;
  bool stack_is_whole = false;  // no call since the last PSB has been missed

  std::optional<Address> user_stop;       // where user code was last left
  std::optional<ReturnStack> user_stack;  // set aside while the kernel cannot be followed
};

// Growable storage that is not initialized, so that a walker can write straight into it.
class RunBuffer {
 public:
  // A chain of direct jumps this long is a loop that never needs the trace again.
  static constexpr std::size_t stride = 1 << 16;
  static constexpr std::size_t most = 1 << 24;
  // Small, since each of thousands of trace buffers can hold one of these.
  static constexpr std::size_t room = 256;

  // Makes `room` for more; false past the limit.
  bool reserve();
  [[nodiscard]] Run* data() const { return runs_.get(); }
  [[nodiscard]] std::span<const Run> from(std::size_t first) const {
    return {data() + first, size - first};
  }
  [[nodiscard]] bool push(const Run& run) {
    if (size == capacity_ && !reserve()) return false;
    data()[size++] = run;
    return true;
  }

  std::size_t size = 0;

 private:
  struct Free {
    void operator()(Run* runs) const { std::free(runs); }
  };
  std::unique_ptr<Run, Free> runs_;
  std::size_t capacity_ = 0;
};

std::uint64_t instructions_in(std::span<const Run> runs);

// Is shown each address in a chain of direct branches, and notices when it goes round.
class LoopWatch {
 public:
  bool goes_round(Address address) {
    if ((seen_ != 0 && address == mark_) || seen_ == RunBuffer::stride) return true;
    if (std::has_single_bit(++seen_)) mark_ = address;
    return false;
  }

 private:
  Address mark_{};
  std::size_t seen_ = 0;
};

enum class Stop : std::uint8_t {
  done,
  no_code,
  mismatch,
  endless_loop,
  empty_stack,
  over_limit,
  paused,  // at Walk::most_runs
};

// A walker appends runs from `at.address`, and stops right after the branch that uses the last
// step. If it stops earlier, `step` is the first that it has not begun to use.
struct Walk {
  const Step* step;
  const Step* end;
  Position& at;
  CodeCursor& code;
  RunBuffer& runs;
  std::uint64_t instructions = 0;
  std::size_t confirmed = 0;  // runs before this one led to an address that the trace names
  // A time in the trace holds only from the next branch on; code before that may have run earlier.
  Time due{};

  // To be asked every so many runs. If no trace was used since the last time, it looks ahead once.
  bool loops_for_ever(Address address, unsigned bits_left);
  std::pair<const Step*, unsigned> asked_at{};
  bool looked_ahead = false;

  // Skips timing steps. Whether a branch step follows.
  bool at_branch() {
    for (; step != end; ++step) {
      if (step->is_branch()) return true;
      due = std::max(due, Time{step->value});
    }
    return false;
  }
  void load_bits() {
    at.bits = step->value;
    at.bit_count = step->count;
    ++step;
  }
  // Some processors hold a target back until the packet of bits that follow it is full.
  [[nodiscard]] bool has_target(unsigned bits_left) const {
    return step != end && step->kind == Step::Kind::target && bits_left <= step->count;
  }
  // Bits that are left when a segment ends at a target belong to the next segment.
  [[nodiscard]] bool leaves_segment(const Step& target) const {
    return &target + 1 == end && ends_at_target;
  }
  bool ends_at_target = false;
  // With these, a walker may leave out runs other than the first and those that use a target, and
  // only count them. Nothing can then be taken back after a mismatch.
  Leaps* leaps = nullptr;
  std::size_t most_runs = ~std::size_t{0};  // in `runs`; only the graph walker heeds it
};

Stop walk_graph(Walk& walk);

// Keeps a libipt decoder and its images. One for each job.
class LibiptWalker {
 public:
  explicit LibiptWalker(const pt_config& config);
  ~LibiptWalker();
  Stop walk(Walk& walk);

 private:
  class Decoder;
  std::unique_ptr<Decoder> decoder_;
};

}  // namespace ptsb::flow
