// Gives a thread another stack: that of a coroutine, or at its start a copy of its parent's.
#include <algorithm>

#include "stacks/thread_stack.hpp"
#include "walk/system_calls.hpp"

namespace ptsb::stacks {
namespace {

using Resumption = ParkedStacks::Resumption;

constexpr std::size_t most_runs_ahead = 4096, most_forks_kept = 64;

// How many of their innermost frames are the same in all.
std::size_t shared_levels(std::span<const Resumption> all) {
  const Resumption& first = all.front();
  std::size_t shared = first.size;
  for (const Resumption& other : all.subspan(1)) {
    std::size_t level = 1;
    while (level < std::min(shared, other.size) &&
           other.level(level - 1).return_address == first.level(level - 1).return_address &&
           other.level(level).routine == first.level(level).routine) {
      ++level;
    }
    shared = level;
  }
  return shared;
}

// A thread that gets a stack of its own calls its function at once. A forked one returns.
bool calls_start_function(std::span<const Run> runs) {
  constexpr std::size_t most_checks = 4;
  runs = runs.first(std::min(runs.size(), most_checks));
  const auto branch =
      std::ranges::find_if(runs, [](const Run& run) { return !is_jump(run.block->ending); });
  return branch != runs.end() && branch->block->ending == Ending::indirect_call;
}

}  // namespace

// The innermost frame has loaded the stack pointer, and now branches. False if it stays on this
// stack.
bool ThreadStack::switch_stacks(const Arrival& arrival) {
  const Address address = arrival.point.address;
  const FrameDetails& top = details_.back();
  if (top.range.holds(address) && top.routine->role != Role::unbounded) return false;
  ProcessStacks& shared = process();
  Resumptions all = shared.parked.resuming_at(address);
  // Coroutines that yield in the same function seem to return to themselves.
  const bool must_leave = top.switching == Switching::leaf && top.returns_to(address) &&
                          !(shared.parked.empty() && shared.is_whole);
  const bool may_stay = !must_leave && size_on_resuming(stack_, address);
  if (all.empty() && (may_stay || (!must_leave && is_unwinding(arrival)))) return false;

  park();
  if (may_stay) all = shared.parked.resuming_at(address);
  if (!all.empty()) {
    resume_one_of(std::move(all), arrival);
  } else if (arrival.position.offset == 0 || !(must_leave || follows_call(arrival.point))) {
    push(arrival, Frame::Kind::started, {});
  } else {
    push_unknown();
    push_found(arrival);
  }
  return true;
}

// longjmp and the throwing of an exception also load the stack pointer.
bool ThreadStack::is_unwinding(const Arrival& arrival) const {
  const Routine* const whole = arrival.routine().whole;
  if (arrival.position.offset == 0 && whole == &arrival.routine()) return false;
  // A coroutine goes on after a call, and the target of __builtin_longjmp follows none.
  const bool may_be_coroutine =
      !process().parked.empty() && (whole->role == Role::unbounded || follows_call(arrival.point));
  return has_unwinder_on_top() || innermost([&](std::size_t at) {
           return details_[at].routine == whole &&
                  (!may_be_coroutine ||
                   context_.index().lands_at(frames_[at].at, arrival.point.address));
         });
}

void ThreadStack::park() {
  show_hidden_frames();
  ProcessStacks& shared = process();
  if (!shared.parked.park(stack_)) shared.is_whole = false;
  pop_to(0, Exit::parked);
}

// The return shows more of which coroutine this has been since it was resumed.
bool ThreadStack::return_to_parked_caller(const Arrival& arrival) {
  Resumptions all = process().parked.resuming_at(arrival.point.address);
  if (all.empty()) return false;
  pop_to(frames_.size() - 1, Exit::returned);
  pop_to(0, Exit::lost);
  resume_one_of(std::move(all), arrival);
  return true;
}

// Looks ahead for the returns from the frames that were resumed, up to the next switch.
void ThreadStack::rule_out_by_returns(Resumptions& all) {
  std::vector<Address> calls;
  std::size_t level = 0;
  const std::span<const Run> runs = ahead_.first(std::min(ahead_.size(), most_runs_ahead));
  for (std::size_t at = 1; at < runs.size() && all.size() > 1; ++at) {
    const Run &from = runs[at - 1], &to = runs[at];
    if (from.block->ending != Ending::ret) {
      if (locate(to).switching != Switching::none) return;
      if (is_call(from.block->ending)) calls.push_back(from.address + from.block->size);
    } else if (!calls.empty()) {
      if (calls.back() != to.address) return;
      calls.pop_back();
    } else {
      const auto is_ruled_out = [&](const Resumption& one) {
        return level < one.size &&
               !caller_unknown(one.parked->stack.frames[one.size - 1 - level]) &&
               !one.level(level).returns_to(to.address);
      };
      if (std::ranges::all_of(all, is_ruled_out)) return;
      std::erase_if(all, is_ruled_out);
      ++level;
    }
  }
}

// If several remain, only the frames that they share are shown, and all of them stay parked.
void ThreadStack::resume_one_of(Resumptions all, const Arrival& arrival) {
  const bool has_all = all.size() <= ParkedStacks::most_resumptions;
  if (has_all) rule_out_by_returns(all);
  const std::size_t levels = has_all ? shared_levels(all) : 1;
  const Resumption& first = all.front();
  enter_again(first.parked->stack, first.size - levels, first.size, Frame::Kind::resumed,
              process().is_whole);
  const auto is_shown_whole = [&](const Resumption& one) { return one.size == levels; };
  if (has_all && std::ranges::all_of(all, is_shown_whole)) {
    process().parked.take(first);
  } else {
    details_[details_[0].routine == nullptr ? 1 : 0].has_parked_caller = true;
  }
  move_within_top(arrival);
}

// Pushes these frames of another stack on the empty one.
void ThreadStack::enter_again(const Stack& stack, std::size_t first, std::size_t end,
                              Frame::Kind kind, bool is_sure) {
  auto suspension =
      stack.suspended.begin() +
      std::ranges::count(std::span(stack.details).first(first), true, &FrameDetails::suspends);
  for (std::size_t at = first; at < end; ++at) {
    Frame frame = stack.frames[at];
    FrameDetails details = stack.details[at];
    const bool is_outermost =
        at == 0 && (!caller_unknown(frame) || frame.kind == Frame::Kind::unknown ||
                    details.routine->role == Role::entry_point);
    if (at == first && !is_outermost && frame.kind != Frame::Kind::unknown) {
      push_unknown();
      frame.origin = Frame::Kind::found;
      details.return_address = {};
    }
    if (details.suspends) suspended_.push_back(*suspension++);
    if (frame.kind != Frame::Kind::unknown)
      frame.kind = caller_unknown(frame) && !is_outermost ? Frame::Kind::found : kind;
    frame.uncertain = frame.uncertain || uncertain_;
    frame.before_gap = frame.before_gap || !is_sure;
    frame.entered = now_;
    if (stack.frames[at].kind == Frame::Kind::lazy_binding) frame.function = details.routine;
    frames_.push_back(frame);
    details_.push_back(details);
    announce_top();
  }
}

// The last run has made a system call. The child may run long after this thread has gone on.
void ThreadStack::note_fork() {
  using enum flow::SystemCall;
  const auto number = flow::system_call_of(*last_.block);
  const auto has_name_of_fork = [](const Frame& frame) {
    const std::string& name = frame.function->name;
    return name.find("ork") != std::string::npos || name.find("clone") != std::string::npos;
  };
  constexpr std::size_t most_wrappers = 3;
  if (number
          ? number != clone && number != fork && number != vfork && number != clone3
          : std::ranges::none_of(std::span(frames_).last(std::min(frames_.size(), most_wrappers)),
                                 has_name_of_fork)) {
    return;
  }
  std::deque<StackAtFork>& forks = context_.forks.of(place_.thread);
  const Address resume = last_.address + last_.block->size;
  if (!forks.empty() && forks.back().resume == resume &&
      has_same_calls(forks.back().stack, stack_)) {
    forks.back().last = now_.time;
    return;
  }
  if (forks.size() == most_forks_kept) forks.pop_front();
  forks.push_back({resume, now_.time, now_.time, stack_});
}

// For the first user code of a thread whose start is in the flow.
void ThreadStack::start_thread(const Arrival& arrival, const ThreadStart& start) {
  pop_to(0, Exit::returned);
  suspension_.reset();
  stub_.reset();
  branch_ = {};
  lost_ = false;
  const bool is_forked = start.parent.pid != place_.thread.pid;
  if (is_forked) process() = {};
  if (!is_forked || calls_start_function(ahead_)) return push(arrival, Frame::Kind::started, {});

  // It is the last call that may have come before the FORK record. A time is only a lower bound, so
  // the one before may be meant if no timestamp lies between them.
  const StackAtFork* found = nullptr;
  bool is_sure = true;
  for (const StackAtFork& fork : context_.forks.of(start.parent)) {
    const bool is_early = start.time == Time{} || fork.first <= start.time;
    if (!is_early || arrival.point.address - fork.resume > 2) continue;
    is_sure = found == nullptr || (start.time != Time{} && found->last < fork.first);
    found = &fork;
  }
  if (found == nullptr) return push_found(arrival);
  const bool was_uncertain = std::exchange(uncertain_, uncertain_ || !is_sure);
  enter_again(found->stack, 0, found->stack.frames.size(), Frame::Kind::inherited, true);
  uncertain_ = was_uncertain;
  move_within_top(arrival);
}

}  // namespace ptsb::stacks
