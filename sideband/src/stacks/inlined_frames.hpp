// Adds the frames of inlined functions to what an observer sees of one thread's stack.
#pragma once

#include "sideband/call_stacks.hpp"
#include "sideband/lookup_cache.hpp"
#include "symbols/symbol_index.hpp"

namespace ptsb::stacks {

// The inlined calls that are shown in each block. The threads of a flow share it.
class InlinedCalls {
 public:
  using Chain = std::vector<const symbols::InlinedCall*>;  // outermost first
  // From this instruction of a block on.
  struct Part {
    std::uint16_t instruction = 0, offset = 0;
    Chain chain;
  };

  InlinedCalls(Symbols::Index& index, std::function<bool(const Function&)> shows)
      : index_(index), shows_(std::move(shows)) {}

  Chain at(const CodePoint& point);
  // Valid until the next call.
  const std::vector<Part>& in(const Run& run);

 private:
  Symbols::Index& index_;
  std::function<bool(const Function&)> shows_;
  LookupCache<bool> is_shown_;
  LookupCache<std::vector<Part>> parts_;
};

class InlinedFrames final : public CallObserver {
 public:
  InlinedFrames(InlinedCalls& calls, CallObserver& observer) : calls_(calls), observer_(observer) {}

  void enter(const Place& place, std::span<const Frame> stack) override;
  void leave(const Place& place, std::span<const Frame> stack, Moment now, Exit exit) override;
  // The innermost real frame executes this run, starting at `now`.
  void follow(const Place& place, const Run& run, Moment now, bool uncertain);

 private:
  // `entering` has what the new frames share.
  void move_to(const Place& place, const InlinedCalls::Chain& chain, Frame entering, Exit exit);

  InlinedCalls& calls_;
  CallObserver& observer_;
  std::vector<Frame> frames_;
  std::vector<InlinedCalls::Chain> chains_;  // the inlined calls that are open in each real frame
};

}  // namespace ptsb::stacks
