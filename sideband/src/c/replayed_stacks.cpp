#include "c/replayed_stacks.hpp"

#include <utility>

namespace ptsb::c {

void ReplayedStacks::enter(const Place& place, std::span<const Frame> stack) {
  const CodePoint from = stack.size() > 1 ? stack[stack.size() - 2].at : CodePoint{};
  waiting_.push_back({place, stack.back().entered, stack.back(), from});
}

void ReplayedStacks::leave(const Place& place, std::span<const Frame> stack, Moment now,
                           Exit exit) {
  waiting_.push_back({place, now, stack.back(), {}, exit});
}

void ReplayedStacks::select(const Thread& thread) {
  thread_ = &threads_.of(thread);
  thread_->process = thread.pid;
}

void ReplayedStacks::add(const Item& item) {
  select(std::visit([](const auto& some) { return some.place.thread; }, item));
  stacks_.add(item);
  const auto* gap = std::get_if<Gap>(&item);
  if (gap == nullptr || gap->cause == GapCause::uncounted_cycle) return;
  // The frames below a marked one are marked already.
  for (auto frame = thread_->frames.rbegin(); frame != thread_->frames.rend(); ++frame) {
    if (std::exchange(frame->before_gap, true)) break;
  }
}

const ReplayedStacks::Change* ReplayedStacks::next_change(bool has_runs) {
  if (std::exchange(last_.exit, std::nullopt)) thread_->frames.pop_back();
  if (waiting_.empty() ||
      (has_runs && waiting_.front().moment.instructions > thread_->instructions))
    return nullptr;
  last_ = waiting_.front();
  waiting_.pop_front();
  select(last_.place.thread);
  std::vector<Frame>& frames = thread_->frames;
  if (last_.exit) {
    frames.back() = last_.frame;
  } else {
    if (!frames.empty()) frames.back().at = last_.called_from;
    frames.push_back(last_.frame);
  }
  return &last_;
}

std::size_t ReplayedStacks::take_runs(std::span<const Run> runs, std::size_t most) {
  const std::uint64_t until = waiting_.empty() ? UINT64_MAX : waiting_.front().moment.instructions;
  std::size_t taken = 0;
  while (taken < std::min(runs.size(), most) && thread_->instructions < until)
    thread_->instructions += runs[taken++].block->count;
  if (!thread_->frames.empty()) {
    thread_->frames.back().at = first_instruction(runs.front(), thread_->process);
    thread_->frames.back().before_gap = false;
  }
  return taken;
}

}  // namespace ptsb::c
