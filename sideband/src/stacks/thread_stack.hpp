// Follows one thread's flow, and keeps its call stack.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <utility>

#include "sideband/thread_map.hpp"
#include "stacks/inlined_frames.hpp"
#include "stacks/parked_stacks.hpp"

namespace ptsb::stacks {

// What the threads of one process share.
struct ProcessStacks {
  ParkedStacks parked;
  bool is_whole = false;  // all flow since its exec has been seen, and so every coroutine
};

// A thread's stack as it called fork or clone.
struct StackAtFork {
  Address resume{};
  Time first{}, last{};  // of the calls that had this stack
  Stack stack;
};

// What the threads of one flow share.
struct StackContext {
  StackContext(const Symbols& of, CallObserver* watching, StackOptions options)
      : symbols(of), observer(watching) {
    if (options.inlined && observer != nullptr)
      inlined.emplace(index(), std::move(options.inlined));
  }

  [[nodiscard]] Symbols::Index& index() const { return Symbols::Index::of(symbols); }

  Symbols symbols;
  CallObserver* observer;
  Arrivals arrivals{index()};
  // The last one seen. Nearly every function of the kernel returns through it.
  const Block* return_thunk = nullptr;
  std::optional<InlinedCalls> inlined;
  std::map<Pid, ProcessStacks> processes;
  ThreadMap<std::deque<StackAtFork>> forks;  // the latest of each thread
};

// A call, return or jump changes the stack only when the first block at its target is seen: that
// is its "arrival". So after a jump to an unmapped address, the stack still shows who jumped.
class ThreadStack {
 public:
  // More than an 8 MB stack can hold. A deeper stack drops all of its frames and starts again.
  static constexpr std::size_t most_frames = std::size_t{1} << 20;

  explicit ThreadStack(StackContext& context);
  ThreadStack(const ThreadStack&) = delete;
  ThreadStack& operator=(const ThreadStack&) = delete;

  void add(const Batch& batch);
  void add(const Event& event);
  void add(const Gap& gap);
  void finish();
  [[nodiscard]] std::vector<Frame> frames() const;

 private:
  using Exit = CallObserver::Exit;

  // These are in thread_stack.cpp.
  template <bool with_inlined>
  void follow(std::span<const Run> runs);
  void take_last_run(bool in_kernel);
  bool follow_plain_branch(const Run*& to, const Run* end);
  [[gnu::always_inline]] Arrival locate(const Run& run) {
    return context_.arrivals.at(run, place_.thread.pid);
  }
  void arrive(const Arrival& arrival);
  void interrupt(const Event& event);
  bool resume(const Arrival& arrival);
  void leave_kernel();
  void lose_track();

  // These are in stack_moves.cpp.
  void recover(const Arrival& arrival);
  void call(const Arrival& arrival, const PendingBranch& branch);
  void jump(const Arrival& arrival, const PendingBranch& branch);
  void replace_top(const Arrival& arrival);
  void begin_lazy_binding(const Arrival& arrival, const PendingBranch& branch);
  bool unwind(const Arrival& arrival);
  [[nodiscard]] bool has_unwinder_on_top() const;
  void return_to(const Arrival& arrival, PendingBranch branch);
  bool return_to_caller(Address address, Exit exit);
  void enter_stub();
  void apply_lost_return();
  void push(const Arrival& arrival, Frame::Kind kind, const FrameDetails& how,
            const Frame* replaced = nullptr);
  void push_found(const Arrival& arrival);
  void push_unknown();
  void reveal(const Arrival& arrival, std::size_t index, Exit exit);
  void pop_to(std::size_t size, Exit exit);
  void announce_top() {
    if (observer_ != nullptr && frames_.size() <= binding_.shown) observer_->enter(place_, frames_);
  }
  void show_hidden_frames();
  void move_within_top(const Arrival& arrival);
  [[nodiscard]] std::optional<std::size_t> innermost(
      const std::function<bool(std::size_t)>& matches) const;

  // These are in stack_switches.cpp.
  using Resumptions = std::vector<ParkedStacks::Resumption>;
  [[nodiscard]] ProcessStacks& process() const { return context_.processes[place_.thread.pid]; }
  bool switch_stacks(const Arrival& arrival);
  [[nodiscard]] bool is_unwinding(const Arrival& arrival) const;
  bool return_to_parked_caller(const Arrival& arrival);
  void park();
  void resume_one_of(Resumptions all, const Arrival& arrival);
  void rule_out_by_returns(Resumptions& all);
  void enter_again(const Stack& stack, std::size_t first, std::size_t end, Frame::Kind kind,
                   bool is_sure);
  void note_fork();
  void start_thread(const Arrival& arrival, const ThreadStart& start);

  StackContext& context_;
  std::optional<InlinedFrames> inlined_;
  CallObserver* observer_;
  Stack stack_;
  std::vector<Frame>& frames_ = stack_.frames;
  std::vector<FrameDetails>& details_ = stack_.details;
  std::vector<Suspension>& suspended_ = stack_.suspended;

  // The dynamic linker's frames are hidden from the observer, all but the first.
  struct LazyBinding {
    std::size_t shown = SIZE_MAX;  // the number of frames up to that one
    Frame callee;                  // as far as its call tells
  } binding_;

  Place place_;
  Moment now_;
  bool uncertain_ = false;
  bool kernel_ = false;
  bool renamed_ = false;  // the comm has changed since the last run

  std::span<const Run> ahead_;          // the rest of the batch, from the arrival on
  const ThreadStart* start_ = nullptr;  // until its first user code has run
  bool has_lost_start_ = false;
  Mode mode_ = Mode::bits64;
  Run last_{};  // the last run, until take_last_run() clears its block
  PendingBranch branch_;
  std::optional<Suspension> suspension_;
  std::optional<Arrival> stub_;  // the PLT stub or retpoline that branch_ passes through
  CodePoint in_stub_;            // the last instruction that ran in that stub
  bool stub_binds_ = false;      // it leads to the dynamic linker
  bool lost_ = true;             // flow has not started yet, or is in a gap
  Moment lost_at_;
  bool drops_frames_ = false;  // drop all frames when the present gap ends
};

}  // namespace ptsb::stacks
