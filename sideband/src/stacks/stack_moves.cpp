// What an arrival does to a thread's stack.
#include "stacks/thread_stack.hpp"

namespace ptsb::stacks {
namespace {

// A search gives up after so many frames, so that odd flow cannot make it quadratic.
constexpr std::size_t search_depth = 1 << 14;

bool caller_unknown(const Frame& frame) {
  return frame.origin == Frame::Kind::found || frame.origin == Frame::Kind::revealed;
}

const Function& unknown_function() {
  static const Function unknown{"[unknown]"};
  return unknown;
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

void ThreadStack::call(const Arrival& arrival, const Transfer& transfer) {
  // A call a few bytes ahead reads the instruction pointer, or is part of an inline retpoline.
  const std::uint64_t ahead = arrival.point.address - transfer.after;
  const bool starts_function = arrival.position.offset == 0;
  if (!starts_function && (ahead == 0 || (ahead < 32 && !arrival.at_start()))) {
    links_.back().called_ahead = ahead != 0;
    return;
  }

  if (arrival.routine().role == Role::saves_context) links_.back().after_setjmp = transfer.after;
  push(arrival, Frame::Kind::call, {.return_address = transfer.after});
}

void ThreadStack::jump(const Arrival& arrival, const Transfer& transfer) {
  const Routine& routine = arrival.routine();
  const bool indirect = transfer.ending == Ending::indirect_jump;
  if (routine.role == Role::return_thunk) return;
  if (routine.whole == links_.back().routine) return move_within_top(arrival);
  if (indirect && (arrival.position.offset != 0 || routine.whole != &routine) && unwind(arrival)) {
    return;
  }

  // What began as a signal, or unseen, stays so: that decides how it ends.
  const Frame old = frames_.back();
  const Link link = links_.back();
  const std::optional<Suspension> suspension =
      link.suspends ? std::optional(suspended_.back()) : std::nullopt;
  pop_to(frames_.size() - 1, Exit::tail_call);
  // The first call of setjmp goes by way of lazy binding.
  if (routine.role == Role::saves_context && link.return_address != Address{}) {
    links_.back().after_setjmp = link.return_address;
  }
  push(arrival, Frame::Kind::tail_call,
       {.return_address = link.return_address,
        .suspends = link.suspends,
        .returned = transfer.ending == Ending::ret && link.suspends},
       &old);
  if (suspension) suspended_.push_back(*suspension);
}

// For a jump into the middle of a function: longjmp, or an exception reaching its landing pad.
bool ThreadStack::unwind(const Arrival& arrival) {
  const Address address = arrival.point.address;
  const Routine* const whole = arrival.routine().whole;
  const auto runs_it = [&](std::size_t at) { return links_[at].routine == whole; };

  // A recursive function has many frames, and the one that prepared for this is meant.
  auto target = innermost([&](std::size_t at) {
    return runs_it(at) && (links_[at].after_setjmp == address ||
                           context_.index().lands_at(frames_[at].at, address));
  });
  if (!target) {
    target = innermost(
        [&](std::size_t at) { return runs_it(at) && links_[at].after_setjmp != Address{}; });
  }
  if (!target && whole->role != Role::unbounded) target = innermost(runs_it);
  if (target) {
    pop_to(*target + 1, Exit::unwound);
    move_within_top(arrival);
    return true;
  }

  const auto unwinder = innermost([&](std::size_t at) {
    return links_[at].routine != nullptr && links_[at].routine->role == Role::unwinds;
  });
  if (!unwinder || *unwinder + 3 < frames_.size()) return false;
  const auto orphan = innermost([&](std::size_t at) { return caller_unknown(frames_[at]); });
  reveal(arrival, orphan.value_or(0), Exit::unwound);
  return true;
}

void ThreadStack::return_to(const Arrival& arrival, Transfer transfer) {
  const Link& top = links_.back();
  if (top.suspends && !top.returned && !kernel_) return jump(arrival, transfer);  // a trampoline
  if (return_to_caller(arrival.point.address, Exit::unwound)) return;

  const bool starts_function = arrival.position.offset == 0 && transfer.ending == Ending::ret;
  if (caller_unknown(frames_.back()) && !top.called_ahead) {
    return reveal(arrival, frames_.size() - 1, Exit::returned);
  }
  // Otherwise the return address was replaced, to make a jump of it or to change stacks.
  transfer.ending = Ending::indirect_jump;
  if (starts_function || top.range.holds(arrival.point.address)) return jump(arrival, transfer);
  if (!unwind(arrival)) push_found(arrival);
}

// If a frame was to return to `address`, it leaves, and all inside it.
bool ThreadStack::return_to_caller(Address address, Exit exit) {
  const auto frame = innermost([&](std::size_t at) { return links_[at].returns_to(address); });
  if (!frame) return false;
  pop_to(*frame, exit);
  frames_.back().before_gap = false;
  return true;
}

// Flow is back after a gap, or starts.
void ThreadStack::recover(const Arrival& arrival) {
  apply_lost_return();
  lost_ = false;
  for (std::size_t at = frames_.size(); at-- > 0 && !frames_[at].before_gap;) {
    frames_[at].before_gap = true;
  }

  if (return_to_caller(arrival.point.address, Exit::lost)) return;
  if (!arrival.at_start()) {
    const Routine* const whole = arrival.routine().whole;
    if (const auto frame = innermost([&](std::size_t at) { return links_[at].routine == whole; })) {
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
  const Transfer transfer = std::exchange(transfer_, {});
  is_call(transfer.ending) ? call(*stub, transfer) : jump(*stub, transfer);
  frames_.back().at = in_stub_;
}

// Put off until now, so that a trace that ends with a return into nowhere shows who returned.
void ThreadStack::apply_lost_return() {
  const Moment now = std::exchange(now_, lost_at_);
  if (std::exchange(transfer_, {}).ending == Ending::ret && !frames_.empty()) {
    pop_to(frames_.size() - 1, Exit::returned);
  }
  if (std::exchange(stale_, false)) pop_to(0, Exit::lost);
  now_ = now;
}

// Starts a frame whose callers are not known. One unknown frame is enough to stand for them.
void ThreadStack::push_found(const Arrival& arrival) {
  if (const auto hole = innermost([&](std::size_t at) { return links_[at].routine == nullptr; })) {
    pop_to(*hole + 1, Exit::lost);
  } else if (!frames_.empty()) {
    frames_.push_back({.function = &unknown_function(),
                       .kind = Frame::Kind::unknown,
                       .origin = Frame::Kind::unknown,
                       .uncertain = uncertain_,
                       .entered = now_});
    links_.emplace_back();
    if (context_.observer != nullptr) context_.observer->enter(place_, frames_);
  }
  push(arrival, Frame::Kind::found, {});
}

// Flow went out of the frame at `index`, whose caller was not known until now.
void ThreadStack::reveal(const Arrival& arrival, std::size_t index, Exit exit) {
  const bool orphan = caller_unknown(frames_[index]);
  pop_to(index, exit);
  push(arrival, orphan ? Frame::Kind::revealed : Frame::Kind::found, {});
}

// Fills in place, as copies of whole frames would double the cost of a call.
void ThreadStack::push(const Arrival& arrival, Frame::Kind kind, const Link& how,
                       const Frame* replaced) {
  const bool too_deep = frames_.size() >= most_frames;
  if (too_deep) {
    pop_to(0, Exit::lost);
    kind = Frame::Kind::found;
  }
  const Routine& whole = *arrival.routine().whole;
  Link& link = links_.emplace_back();
  link.routine = &whole;
  link.return_address = too_deep ? Address{} : how.return_address;
  link.suspends = how.suspends;
  link.returned = how.returned;

  static constexpr Frame blank;
  Frame& frame = frames_.emplace_back(blank);
  const bool is_start = kind != Frame::Kind::found && kind != Frame::Kind::revealed;
  frame.function = whole.role == Role::unbounded && is_start
                       ? context_.index().called_at(arrival.point)
                       : &whole;
  frame.kind = kind;
  frame.origin = replaced != nullptr ? replaced->origin : kind;
  frame.uncertain = uncertain_;
  frame.entered = now_;
  frame.at = arrival.point;
  if (replaced != nullptr) frame.jumped_from = replaced->at;

  move_within_top(arrival);
  if (context_.observer != nullptr) context_.observer->enter(place_, frames_);
}

void ThreadStack::pop_to(std::size_t size, Exit exit) {
  while (frames_.size() > size) {
    if (context_.observer != nullptr) context_.observer->leave(place_, frames_, now_, exit);
    if (links_.back().suspends) suspended_.pop_back();
    frames_.pop_back();
    links_.pop_back();
  }
  // Flow that arrives in a frame shows that it is still there.
  if (exit == Exit::returned && !lost_ && !frames_.empty()) frames_.back().before_gap = false;
}

void ThreadStack::move_within_top(const Arrival& arrival) {
  frames_.back().before_gap = false;
  Range& range = links_.back().range;
  const Address begin{raw(arrival.point.address) - arrival.position.offset};
  // A function of unknown size reaches at least as far as flow has been.
  range = {begin, std::max({arrival.routine().size, arrival.position.offset + 1,
                            range.begin == begin ? range.size : 0})};
}

}  // namespace ptsb::stacks
