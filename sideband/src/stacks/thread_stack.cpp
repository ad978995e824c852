// Finds the calls, returns, jumps and kernel entries in a thread's items. stack_moves.cpp pushes
// and pops the frames for each.
#include "stacks/thread_stack.hpp"

#include <stdexcept>
#include <utility>

#include "sideband/completeness.hpp"

namespace ptsb::stacks {

ThreadStack::ThreadStack(StackContext& context) : context_(context), observer_(context.observer) {
  if (context.inlined) observer_ = &inlined_.emplace(*context.inlined, *context.observer);
}

void ThreadStack::add(const Batch& batch) {
  if (batch.runs.empty()) throw std::invalid_argument("call stacks need runs, not only counts");
  renamed_ = batch.place.thread.comm != place_.thread.comm;
  place_ = batch.place;
  uncertain_ = batch.doubt != Doubt::none;
  mode_ = batch.runs.front().block->mode;
  take_last_run(std::exchange(kernel_, batch.kernel));
  now_.time = std::max(now_.time, batch.runs.front().time);
  now_.off_cpu = std::max(now_.off_cpu, batch.off_cpu);

  ahead_ = batch.runs;
  if (batch.start != nullptr && !has_lost_start_) start_ = batch.start;
  if (start_ != nullptr && !kernel_) {
    start_thread(locate(batch.runs.front()), *std::exchange(start_, nullptr));
  } else {
    arrive(locate(batch.runs.front()));
  }
  renamed_ = false;
  inlined_ ? follow<true>(batch.runs) : follow<false>(batch.runs);
  ahead_ = {};
  last_ = batch.runs.back();
  now_.time = std::max(now_.time, last_.time);
  if (last_.block->ending == Ending::far_call && !kernel_) note_fork();
}

// The stack is up to date for the first run. Nearly every run stays in its function, and then costs
// only the inner loop.
template <bool with_inlined>
void ThreadStack::follow(std::span<const Run> runs) {
  const Run* run = runs.data();
  const Run* const end = run + runs.size();
  while (true) {
    const AddressRange range = stub_ || with_inlined ? AddressRange{} : details_.back().range;
    if (with_inlined && !stub_ && frames_.size() < binding_.shown && !details_.back().returned)
      inlined_->follow(place_, *run, now_, uncertain_);
    std::uint64_t instructions = run->block->count;
    const Block* const thunk = range.size != 0 ? context_.return_thunk : nullptr;
    for (; run + 1 != end && is_jump(run->block->ending) &&
           (range.holds(run[1].address) ||
            (run[1].block == thunk && run->block->ending != Ending::indirect_jump));
         ++run) {
      instructions += run[1].block->count;
    }
    now_.instructions += instructions;
    if (++run == end) return;
    now_.time = std::max(now_.time, run->time);
    if (with_inlined && !stub_ && is_jump(run[-1].block->ending) &&
        details_.back().range.holds(run->address))
      continue;
    if (follow_plain_branch(run, end)) continue;
    last_ = run[-1];
    take_last_run(kernel_);
    ahead_ = {run, end};
    const Arrival arrival = locate(*run);
    if (arrival.routine().role == Role::return_thunk) context_.return_thunk = run->block;
    arrive(arrival);
  }
}

// The fast path for an ordinary call or return; false if arrive() must handle the branch. `to` is
// not the first run of its batch. If it is a PLT stub, it is advanced to the callee.
bool ThreadStack::follow_plain_branch(const Run*& to, const Run* end) {
  if (stub_) return false;
  const Run& from = to[-1];
  const Pid pid = place_.thread.pid;
  if (from.block->ending == Ending::ret) {
    const FrameDetails& top = details_.back();
    if (!top.returns_to(to->address) || top.switching != Switching::none) return false;
    frames_.back().at = last_instruction(from, pid);
    pop_to(frames_.size() - 1, Exit::returned);
    return true;
  }
  if (!is_call(from.block->ending)) return false;
  Arrival arrival;
  const Run* const callee = context_.arrivals.plain_callee(to, end, pid, arrival);
  if (callee == nullptr) return false;
  if (callee != to) {
    now_.instructions += to->block->count;
    now_.time = std::max(now_.time, (++to)->time);
  }
  frames_.back().at = last_instruction(from, pid);
  push(arrival, Frame::Kind::call, {.return_address = from.address + from.block->size});
  return true;
}

// Makes the last instruction of the last run the pending branch.
void ThreadStack::take_last_run(bool in_kernel) {
  if (last_.block == nullptr) return;
  const PendingBranch made{last_.block->ending, last_instruction(last_, place_.thread.pid),
                           last_.address + last_.block->size};
  const Block& block = *std::exchange(last_.block, nullptr);
  if (stub_ && made.ending != Ending::far_call) {
    in_stub_ = made.from;
    stub_binds_ = starts_lazy_binding(block);
    return;
  }
  if (!details_.back().returned) frames_.back().at = made.from;
  branch_ = made;
  if (made.ending == Ending::far_call) {
    const auto size = static_cast<std::uint8_t>(made.after - made.from.address);
    branch_.ending = Ending::none;
    suspension_ = Suspension{made.after, size, in_kernel, branch_};
  }
}

void ThreadStack::add(const Event& event) {
  take_last_run(kernel_);
  switch (event.kind) {
    case Event::Kind::interrupt:
      interrupt(event);
      break;
    case Event::Kind::disabled:
      // If no kernel entry explains it, flow left an address filter or tracing was switched off.
      if (!suspension_ && branch_.ending != Ending::far_return) lose_track();
      break;
    case Event::Kind::transaction_abort:
      branch_.ending = Ending::indirect_jump;
      break;
    case Event::Kind::trace_stopped:
      lose_track();
      break;
    default:
      break;
  }
}

// As in a debugger, the stack is at the instruction that is yet to run, which may be the first of a
// function or of a signal handler.
void ThreadStack::interrupt(const Event& event) {
  if (branch_.ending == Ending::far_return) leave_kernel();
  if (lost_ || !event.from) return;
  if (event.file != nullptr) {
    const CodePoint point{*event.from, event.file, event.file_offset, place_.thread.pid};
    renamed_ = event.place.thread.comm != place_.thread.comm;
    place_ = event.place;
    kernel_ = raw(point.address) >> 63 != 0;
    now_.time = std::max(now_.time, place_.time);
    arrive(context_.arrivals.at(point, mode_));
    renamed_ = false;
    if (stub_) {
      in_stub_ = point;
    } else {
      branch_ = {};
      if (!details_.back().returned) frames_.back().at = point;
    }
  }
  if (!suspension_) suspension_ = Suspension{*event.from, 0, kernel_, branch_};
}

void ThreadStack::add(const Gap& gap) {
  // These gaps hide no call or return: only records were lost, or a cycle went round.
  if (gap.cause == GapCause::sideband_lost ? !gap.address : gap.cause == GapCause::uncounted_cycle)
    return;
  take_last_run(kernel_);
  // Kernel trace without the kernel's code is treated as if the kernel were not traced.
  if (gap.cause == GapCause::kernel_missing && suspension_ && !suspension_->in_kernel) return;
  if (gap.cause == GapCause::anonymous_code && gap.address && !lost_ && !stub_ && !suspension_) {
    // A perf map file may name the code that cannot be followed.
    const CodePoint point{.address = *gap.address, .process = gap.place.thread.pid};
    const Position position = context_.index().position(point);
    if (position.routine->named && is_call(branch_.ending)) stub_ = {in_stub_ = point, position};
  }
  lose_track();
  has_lost_start_ = true;
  start_ = nullptr;
  // Too much runs between two snapshots or ranges to assume that any frame is still there.
  drops_frames_ = drops_frames_ || !is_loss(gap.cause);
}

void ThreadStack::lose_track() {
  if (lost_) return;
  enter_stub();
  lost_ = true;
  lost_at_ = now_;
  suspension_.reset();
}

void ThreadStack::finish() {
  take_last_run(kernel_);
  lose_track();
  apply_lost_return();
  pop_to(0, Exit::lost);
}

std::vector<Frame> ThreadStack::frames() const {
  std::vector<Frame> frames = frames_;
  if (stub_) {
    frames.push_back({.function = stub_->position.routine,
                      .uncertain = uncertain_,
                      .entered = now_,
                      .at = in_stub_});
  }
  if (last_.block != nullptr && (stub_ || !details_.back().returned))
    frames.back().at = last_instruction(last_, place_.thread.pid);
  for (std::size_t at = 0; at < details_.size(); ++at) {
    if (frames[at].kind == Frame::Kind::lazy_binding) frames[at].function = details_[at].routine;
  }
  return frames;
}

void ThreadStack::arrive(const Arrival& arrival) {
  if (lost_) return recover(arrival);
  if (branch_.ending == Ending::far_return) leave_kernel();
  if (suspension_ && !resume(arrival)) return;

  const PendingBranch branch = branch_;
  const bool returns = branch.ending == Ending::ret || branch.ending == Ending::far_return;
  const bool may_switch = details_.back().switching != Switching::none && !stub_ &&
                          (returns || branch.ending == Ending::indirect_jump);
  if (may_switch && switch_stacks(arrival)) return;
  if (returns && details_.back().returns_to(arrival.point.address)) {
    return pop_to(frames_.size() - 1, Exit::returned);
  }
  // A retpoline may leave its final return to the return thunk.
  const Role role = arrival.routine().role;
  if ((role == Role::stub || (stub_ && role == Role::return_thunk)) && !returns) {
    if (!stub_) stub_ = arrival;
    stub_binds_ = false;
    return;
  }
  const bool binds = std::exchange(stub_, std::nullopt) && stub_binds_;
  if (returns) return return_to(arrival, branch);
  if (binds && binding_.shown == SIZE_MAX) return begin_lazy_binding(arrival, branch);
  if (is_call(branch.ending)) return call(arrival, branch);
  jump(arrival, branch);
}

// Handles the first run after a system call or an interrupt. True if the thread goes on with the
// pending branch; false if the stack is up to date already.
bool ThreadStack::resume(const Arrival& arrival) {
  Suspension suspension = *std::exchange(suspension_, std::nullopt);
  const Address address = arrival.point.address;
  const auto resumes_here = [&] { return suspension.resumes_at(address); };
  const auto enter = [&](Frame::Kind kind) {
    stub_.reset();
    show_hidden_frames();
    push(arrival, kind, {.suspends = true});
    suspended_.push_back(suspension);
    return false;
  };

  const bool enters_kernel = kernel_ && !std::exchange(suspension.left_kernel, false);
  if (!resumes_here() && enters_kernel) {
    return enter(suspension.syscall_size != 0 ? Frame::Kind::system_call : Frame::Kind::interrupt);
  }
  if (!resumes_here() && details_.back().returned) {
    suspension = suspended_.back();  // that was sigreturn
    pop_to(frames_.size() - 1, Exit::returned);
  }
  branch_ = suspension.branch;
  if (resumes_here() && !frames_.empty()) return true;

  const bool execs = arrival.starts_program() || (renamed_ && suspension.syscall_size != 0);
  if (frames_.empty() || (execs && !kernel_)) {
    stub_.reset();
    pop_to(0, Exit::unwound);
    push_found(arrival);
    return false;
  }
  if (arrival.at_start() && !kernel_) return enter(Frame::Kind::signal);
  if (kernel_ || arrival.routine().whole == details_.back().routine) {
    branch_.ending = Ending::indirect_jump;  // an exception fixup, or a restartable sequence
    return true;
  }
  // A trace that starts in a handler returns to the few instructions that call sigreturn.
  const Frame& top = frames_.back();
  if (top.kind == Frame::Kind::revealed && suspension.syscall_size != 0 &&
      now_.instructions - top.entered.instructions <= 4) {
    stub_.reset();
    reveal(arrival, frames_.size() - 1, Exit::returned);
    return false;
  }
  // A handler changed the context, or the thread ran on a CPU that is not selected.
  lose_track();
  recover(arrival);
  return false;
}

// Pops the kernel's frames, if its entry was seen. The thread should then resume where it stopped.
void ThreadStack::leave_kernel() {
  const auto entry = innermost([&](std::size_t at) { return details_[at].suspends; });
  if (!entry || *entry == 0 || lost_) return;
  const bool stays_in_kernel = kernel_ && !suspended_.back().in_kernel;
  if (stays_in_kernel && frames_.size() > *entry + 1) return;  // an iret that only serializes
  suspension_ = suspended_.back();
  suspension_->left_kernel = true;
  branch_ = {};
  pop_to(*entry, Exit::returned);
}

}  // namespace ptsb::stacks
