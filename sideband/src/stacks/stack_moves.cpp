// Pushes and pops a thread's frames for each call, return, jump and gap.
#include <algorithm>

#include "stacks/thread_stack.hpp"

namespace ptsb::stacks {
namespace {

// A search gives up after so many frames, so that odd flow cannot make it quadratic.
constexpr std::size_t search_depth = 1 << 14;

const Function& unknown_function() {
  static const Function unknown{"[unknown]"};
  return unknown;
}

const Function& binding_function() {
  static const Function binding{"[lazy binding]"};
  return binding;
}

}  // namespace

std::optional<std::size_t> ThreadStack::innermost(
    const std::function<bool(std::size_t)>& matches) const {
  const std::size_t floor = frames_.size() - std::min(frames_.size(), search_depth);
  for (std::size_t at = frames_.size(); at-- > floor;) {
    if (matches(at)) return at;
  }
  return std::nullopt;
}

void ThreadStack::call(const Arrival& arrival, const PendingBranch& branch) {
  // A call a few bytes ahead reads the instruction pointer, or is part of an inline retpoline.
  const std::uint64_t ahead = arrival.point.address - branch.after;
  const bool starts_function = arrival.position.offset == 0;
  if (!starts_function && (ahead == 0 || (ahead < 32 && !arrival.at_start()))) {
    details_.back().pushed_address = ahead != 0;
    return;
  }

  if (arrival.routine().role == Role::saves_context) details_.back().after_setjmp = branch.after;
  push(arrival, Frame::Kind::call, {.return_address = branch.after});
}

void ThreadStack::jump(const Arrival& arrival, const PendingBranch& branch) {
  const Routine& routine = arrival.routine();
  const bool indirect = branch.ending == Ending::indirect_jump;
  if (routine.role == Role::return_thunk) return;
  if (routine.whole == details_.back().routine || details_.back().returned)
    return move_within_top(arrival);
  if (indirect && (arrival.position.offset != 0 || routine.whole != &routine) && unwind(arrival)) {
    return;
  }
  replace_top(arrival);
}

// A tail call keeps the origin and return address of the frame that it replaces, since those decide
// how it returns. After lazy binding, the callee enters as its caller meant it to.
void ThreadStack::replace_top(const Arrival& arrival) {
  const bool was_binding = frames_.back().kind == Frame::Kind::lazy_binding;
  const Frame old = was_binding ? binding_.callee : frames_.back();
  const FrameDetails details = details_.back();
  const std::optional<Suspension> suspension =
      details.suspends ? std::optional(suspended_.back()) : std::nullopt;
  pop_to(frames_.size() - 1, was_binding ? Exit::returned : Exit::tail_call);
  if (arrival.routine().role == Role::saves_context && details.return_address != Address{} &&
      !details_.empty()) {
    details_.back().after_setjmp = details.return_address;
  }
  push(arrival, was_binding ? old.kind : Frame::Kind::tail_call, details, &old);
  if (suspension) suspended_.push_back(*suspension);
}

void ThreadStack::begin_lazy_binding(const Arrival& arrival, const PendingBranch& branch) {
  FrameDetails details{.return_address = branch.after};
  std::optional<Suspension> suspension;
  binding_.callee = {};
  if (!is_call(branch.ending)) {
    details = details_.back();
    if (details.suspends) suspension = suspended_.back();
    binding_.callee = frames_.back();
    binding_.callee.kind = Frame::Kind::tail_call;
    pop_to(frames_.size() - 1, Exit::tail_call);
  }
  push(arrival, Frame::Kind::lazy_binding, details, &binding_.callee);
  if (suspension) suspended_.push_back(*suspension);
  binding_.shown = frames_.size();
}

// For a jump into the middle of a function: longjmp, or an exception reaching its landing pad.
bool ThreadStack::unwind(const Arrival& arrival) {
  const Address address = arrival.point.address;
  const Routine* const whole = arrival.routine().whole;
  const auto runs_it = [&](std::size_t at) { return details_[at].routine == whole; };

  // Of a recursive function's frames, pick the one whose setjmp or landing pad is at this address.
  auto target = innermost([&](std::size_t at) {
    return runs_it(at) && (details_[at].after_setjmp == address ||
                           context_.index().lands_at(frames_[at].at, address));
  });
  if (!target) {
    target = innermost(
        [&](std::size_t at) { return runs_it(at) && details_[at].after_setjmp != Address{}; });
  }
  if (!target && whole->role != Role::unbounded) target = innermost(runs_it);
  if (target) {
    pop_to(*target + 1, Exit::unwound);
    move_within_top(arrival);
    return true;
  }

  if (!has_unwinder_on_top()) return false;
  const auto first_seen = innermost([&](std::size_t at) { return caller_unknown(frames_[at]); });
  reveal(arrival, first_seen.value_or(0), Exit::unwound);
  return true;
}

bool ThreadStack::has_unwinder_on_top() const {
  constexpr std::size_t most_helpers = 3;
  return std::ranges::any_of(std::span(details_).last(std::min(details_.size(), most_helpers)),
                             [](const FrameDetails& frame) {
                               return frame.routine != nullptr &&
                                      frame.routine->role == Role::unwinds;
                             });
}

void ThreadStack::return_to(const Arrival& arrival, PendingBranch branch) {
  FrameDetails& top = details_.back();
  if (top.suspends && !top.returned && !kernel_) {
    // A handler stays on the stack until sigreturn. Go's has one function return right to its
    // caller.
    if (const Suspension stopped = suspended_.back(); stopped.resumes_at(arrival.point.address)) {
      pop_to(frames_.size() - 1, Exit::returned);
      branch_ = stopped.branch;
      return frames_.empty() ? push_found(arrival) : arrive(arrival);
    }
    top.returned = true;
    return move_within_top(arrival);
  }
  if (return_to_caller(arrival.point.address, Exit::unwound)) return;
  // What seemed to start a stack may have run on top of a parked one, as in Boost.Context.
  const bool is_first = frames_.back().origin == Frame::Kind::started && frames_.size() == 1;
  if ((top.has_parked_caller || is_first) && return_to_parked_caller(arrival)) return;
  if (is_first) {
    pop_to(0, Exit::returned);
    return push(arrival, Frame::Kind::started, {});  // the code that ends a coroutine
  }

  const bool starts_function = arrival.position.offset == 0 && branch.ending == Ending::ret;
  if (caller_unknown(frames_.back()) && !top.pushed_address) {
    return reveal(arrival, frames_.size() - 1, Exit::returned);
  }
  // Otherwise the return address was overwritten, as a retpoline or a change of stacks does.
  branch.ending = Ending::indirect_jump;
  if (starts_function || top.range.holds(arrival.point.address)) return jump(arrival, branch);
  if (!unwind(arrival)) push_found(arrival);
}

// Pops the innermost frame that returns to `address`, and all frames above it. False if none does.
bool ThreadStack::return_to_caller(Address address, Exit exit) {
  const auto frame = innermost([&](std::size_t at) { return details_[at].returns_to(address); });
  if (!frame) return false;
  pop_to(*frame, exit);
  frames_.back().before_gap = false;
  return true;
}

// Handles the first run of a thread, or the first after a gap.
void ThreadStack::recover(const Arrival& arrival) {
  apply_lost_return();
  lost_ = false;
  if (!frames_.empty()) process().is_whole = false;
  for (std::size_t at = frames_.size(); at-- > 0 && !frames_[at].before_gap;) {
    frames_[at].before_gap = true;
  }

  if (return_to_caller(arrival.point.address, Exit::lost)) return;
  if (!arrival.at_start()) {
    const Routine* const whole = arrival.routine().whole;
    if (const auto frame =
            innermost([&](std::size_t at) { return details_[at].routine == whole; })) {
      pop_to(*frame + 1, Exit::lost);
      return move_within_top(arrival);
    }
  }
  push_found(arrival);
}

// When flow cannot be followed past a stub, the stub is all that is known of the callee.
void ThreadStack::enter_stub() {
  const auto stub = std::exchange(stub_, std::nullopt);
  if (!stub) return;
  const PendingBranch branch = std::exchange(branch_, {});
  is_call(branch.ending) ? call(*stub, branch) : jump(*stub, branch);
  frames_.back().at = in_stub_;
}

// Applies a return that came just before a gap. It is delayed until flow resumes, so that a trace
// that ends with a return to a bad address still shows who returned.
void ThreadStack::apply_lost_return() {
  const Moment now = std::exchange(now_, lost_at_);
  if (std::exchange(branch_, {}).ending == Ending::ret && !frames_.empty()) {
    pop_to(frames_.size() - 1, Exit::returned);
  }
  if (std::exchange(drops_frames_, false)) pop_to(0, Exit::lost);
  now_ = now;
}

// Pushes a frame whose callers are not known. A stack has at most one unknown frame for them.
void ThreadStack::push_found(const Arrival& arrival) {
  if (arrival.starts_program() && frames_.empty()) {
    process() = {.is_whole = true};
    return push(arrival, Frame::Kind::started, {});
  }
  if (!kernel_) process().is_whole = false;
  if (const auto unknown =
          innermost([&](std::size_t at) { return details_[at].routine == nullptr; })) {
    pop_to(*unknown + 1, Exit::lost);
  } else if (!frames_.empty()) {
    show_hidden_frames();
    push_unknown();
  }
  push(arrival, Frame::Kind::found, {});
}

void ThreadStack::push_unknown() {
  frames_.push_back({.function = &unknown_function(),
                     .kind = Frame::Kind::unknown,
                     .origin = Frame::Kind::unknown,
                     .uncertain = uncertain_,
                     .entered = now_});
  details_.emplace_back();
  announce_top();
}

// The frame at `index` has returned to a caller that was not on the stack, so that is pushed.
void ThreadStack::reveal(const Arrival& arrival, std::size_t index, Exit exit) {
  const bool has_no_caller = caller_unknown(frames_[index]);
  pop_to(index, exit);
  push(arrival, has_no_caller ? Frame::Kind::revealed : Frame::Kind::found, {});
}

// Sets the members one by one, as copying whole frames would double the cost of a call.
void ThreadStack::push(const Arrival& arrival, Frame::Kind kind, const FrameDetails& how,
                       const Frame* replaced) {
  const bool too_deep = frames_.size() >= most_frames;
  if (too_deep) {
    pop_to(0, Exit::lost);
    kind = Frame::Kind::found;
    replaced = nullptr;
  }
  const Routine& whole = *arrival.routine().whole;
  static constexpr FrameDetails no_details;
  FrameDetails& details = details_.emplace_back(no_details);
  details.routine = &whole;
  details.return_address = too_deep ? Address{} : how.return_address;
  details.switching = arrival.switching;
  details.suspends = how.suspends;
  details.has_parked_caller = how.has_parked_caller;

  static constexpr Frame blank;
  Frame& frame = frames_.emplace_back(blank);
  const bool is_start = kind != Frame::Kind::found && kind != Frame::Kind::revealed;
  frame.function = whole.role == Role::unbounded && is_start
                       ? context_.index().called_at(arrival.point)
                       : &whole;
  if (kind == Frame::Kind::lazy_binding) frame.function = &binding_function();
  frame.kind = kind;
  frame.origin = replaced != nullptr ? replaced->origin : kind;
  frame.uncertain = uncertain_;
  frame.entered = now_;
  frame.at = arrival.point;
  if (kind == Frame::Kind::tail_call) frame.jumped_from = replaced->at;

  move_within_top(arrival);
  announce_top();
}

// For a signal or a gap that comes during lazy binding.
void ThreadStack::show_hidden_frames() {
  for (std::size_t size = std::exchange(binding_.shown, SIZE_MAX);
       size < frames_.size() && observer_ != nullptr;) {
    frames_[size].entered = now_;
    observer_->enter(place_, std::span(frames_).first(++size));
  }
}

void ThreadStack::pop_to(std::size_t size, Exit exit) {
  while (frames_.size() > size) {
    if (frames_.size() == binding_.shown) binding_.shown = SIZE_MAX;
    if (observer_ != nullptr && frames_.size() < binding_.shown)
      observer_->leave(place_, frames_, now_, exit);
    if (details_.back().suspends) suspended_.pop_back();
    frames_.pop_back();
    details_.pop_back();
  }
  // A return to a frame from before a gap proves that it is still on the stack.
  if (exit == Exit::returned && !lost_ && !frames_.empty()) frames_.back().before_gap = false;
}

void ThreadStack::move_within_top(const Arrival& arrival) {
  frames_.back().before_gap = false;
  AddressRange& range = details_.back().range;
  const Address begin{raw(arrival.point.address) - arrival.position.offset};
  // A function of unknown size reaches at least as far as flow has been.
  range = {begin, std::max({arrival.routine().size, std::uint64_t{arrival.position.size},
                            arrival.position.offset + 1, range.begin == begin ? range.size : 0})};
}

}  // namespace ptsb::stacks
