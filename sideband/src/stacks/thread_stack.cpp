// Finds the calls, returns, jumps and kernel entries in a thread's items. stack_moves.cpp pushes
// and pops the frames for each.
#include "stacks/thread_stack.hpp"

#include <stdexcept>

namespace ptsb::stacks {

void ThreadStack::add(const Batch& batch) {
  if (batch.runs.empty()) throw std::invalid_argument("call stacks need runs, not only counts");
  renamed_ = batch.place.thread.comm != place_.thread.comm;
  place_ = batch.place;
  uncertain_ = batch.doubt != Doubt::none;
  const bool was_kernel = std::exchange(kernel_, batch.kernel);

  // Nearly every run stays in its function, and then costs only the inner loop.
  const Run* run = batch.runs.data();
  const Run* const end = run + batch.runs.size();
  take_last_run(was_kernel);
  now_.time = std::max(now_.time, run->time);
  arrive(*run);
  renamed_ = false;
  while (true) {
    const Range range = stub_ ? Range{} : details_.back().range;
    std::uint64_t instructions = run->block->count;
    for (; run + 1 != end && is_jump(run->block->ending) && range.holds(run[1].address); ++run) {
      instructions += run[1].block->count;
    }
    now_.instructions += instructions;
    if (++run == end) break;
    now_.time = std::max(now_.time, run->time);
    if (follow_plain_branch(run, end)) continue;
    last_ = run[-1];
    take_last_run(kernel_);
    arrive(*run);
  }
  last_ = batch.runs.back();
  now_.time = std::max(now_.time, last_.time);
}

// The fast path for an ordinary call or return; false if arrive() must handle the branch. `to` is
// not the first run of its batch. If it is a PLT stub, it is advanced to the callee.
bool ThreadStack::follow_plain_branch(const Run*& to, const Run* end) {
  if (stub_) return false;
  const Run& from = to[-1];
  const Pid pid = place_.thread.pid;
  if (from.block->ending == Ending::ret) {
    if (!details_.back().returns_to(to->address)) return false;
    frames_.back().at = last_instruction(from, pid);
    pop_to(frames_.size() - 1, Exit::returned);
    return true;
  }
  if (!is_call(from.block->ending)) return false;
  Arrival arrival = locate(*to);
  const bool by_stub =
      arrival.routine().role == Role::stub && is_jump(to->block->ending) && to + 1 != end;
  if (by_stub) arrival = locate(to[1]);
  if (arrival.position.offset != 0 || arrival.routine().role != Role::ordinary) return false;
  if (by_stub) {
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
  last_.block = nullptr;
  if (stub_ && made.ending != Ending::far_call) {
    in_stub_ = made.from;
    return;
  }
  frames_.back().at = made.from;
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
      if (branch_.ending == Ending::far_return) leave_kernel();
      if (!lost_ && !suspension_ && event.from) {
        suspension_ = Suspension{*event.from, 0, kernel_, branch_};
        // As in a debugger, an interrupted frame is at the instruction that is yet to run.
        CodePoint& at = frames_.back().at;
        if (!stub_ && is_jump(branch_.ending) && details_.back().range.holds(*event.from)) {
          at = at + (*event.from - at.address);
        }
      }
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
  // Too much runs between two snapshots to assume that any frame is still there.
  drops_frames_ = drops_frames_ || gap.cause == GapCause::snapshot_edge;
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
  if (last_.block != nullptr) frames.back().at = last_instruction(last_, place_.thread.pid);
  return frames;
}

inline ThreadStack::Arrival ThreadStack::locate(const Run& run) {
  const CodePoint point = first_instruction(run, place_.thread.pid);
  return {point,
          context_.positions.get(run.block, {}, [&] { return context_.index().position(point); })};
}

void ThreadStack::arrive(const Run& run) {
  if (lost_) return recover(locate(run));
  if (branch_.ending == Ending::far_return) leave_kernel();
  if (suspension_ && !resume(locate(run))) return;

  const PendingBranch branch = branch_;
  const bool returns = branch.ending == Ending::ret || branch.ending == Ending::far_return;
  if (returns && details_.back().returns_to(run.address)) {
    pop_to(frames_.size() - 1, Exit::returned);
    return;
  }
  const Arrival arrival = locate(run);
  if (arrival.routine().role == Role::stub && !returns) {
    if (!stub_) stub_ = arrival;
    return;
  }
  stub_.reset();
  if (returns) return return_to(arrival, branch);
  if (is_call(branch.ending)) return call(arrival, branch);
  jump(arrival, branch);
}

// Handles the first run after a system call or an interrupt. True if the thread goes on with the
// pending branch; false if the stack is up to date already.
bool ThreadStack::resume(const Arrival& arrival) {
  Suspension suspension = *std::exchange(suspension_, std::nullopt);
  const Address address = arrival.point.address;
  const auto resumes_here = [&] {
    return address == suspension.resume || address + suspension.syscall_size == suspension.resume;
  };
  const auto enter = [&](Frame::Kind kind) {
    stub_.reset();
    push(arrival, kind, {.suspends = true});
    suspended_.push_back(suspension);
    return false;
  };

  const bool enters_kernel = kernel_ && !std::exchange(suspension.left_kernel, false);
  if (!resumes_here() && enters_kernel) {
    return enter(suspension.syscall_size != 0 ? Frame::Kind::system_call : Frame::Kind::interrupt);
  }
  if (!resumes_here() && details_.back().returned && suspension.syscall_size != 0) {
    suspension = suspended_.back();  // that was sigreturn
    pop_to(frames_.size() - 1, Exit::returned);
  }
  branch_ = suspension.branch;
  if (resumes_here() && !frames_.empty()) return true;

  const bool starts_program = arrival.routine().role == Role::entry_point || renamed_;
  if (frames_.empty() || (starts_program && suspension.syscall_size != 0 && !kernel_)) {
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
