// CallStacks tells of all calls of a batch at once. This holds them back, so that a caller who
// pulls items gets each between the right two runs, with the stack of that moment.
#pragma once

#include <deque>

#include "sideband/call_stacks.hpp"
#include "sideband/thread_map.hpp"

namespace ptsb::c {

class ReplayedStacks : CallObserver {
 public:
  struct Change {
    Place place;
    Moment moment;
    Frame frame;
    CodePoint called_from;
    std::optional<Exit> exit;  // if the frame leaves
  };

  explicit ReplayedStacks(const Symbols& symbols) : stacks_(symbols, this) {}

  // Call these only when no change is waiting.
  void add(const Item& item);
  void finish() { stacks_.finish(); }

  // The next change, unless runs come before it. It is valid until the next call. A frame that
  // leaves stays on the stack until then.
  const Change* next_change(bool has_runs);
  // Takes the runs before the next change, at most `most`, and gives how many those are.
  std::size_t take_runs(std::span<const Run> runs, std::size_t most);
  // Of the thread of the last change, run or item, outermost first.
  [[nodiscard]] std::span<const Frame> stack() const {
    return thread_ != nullptr ? thread_->frames : std::span<const Frame>();
  }

 private:
  struct Replayed {
    Pid process = no_pid;
    std::vector<Frame> frames;
    std::uint64_t instructions = 0;
  };

  void enter(const Place& place, std::span<const Frame> stack) override;
  void leave(const Place& place, std::span<const Frame> stack, Moment now, Exit exit) override;
  void select(const Thread& thread);

  CallStacks stacks_;
  std::deque<Change> waiting_;
  Change last_;
  ThreadMap<Replayed> threads_;
  Replayed* thread_ = nullptr;
};

}  // namespace ptsb::c
