// Keeps the last steps of each thread as its flow goes by.
#pragma once

#include <deque>

#include "sideband/lookup_cache.hpp"
#include "sideband/thread_map.hpp"
#include "sideband/trace_end.hpp"

namespace ptsb::stacks {

class EndCollector : CallObserver {
 public:
  EndCollector(const Symbols& symbols, const EndOptions& options)
      : steps_(options.steps),
        ends_at_(options.at),
        symbols_(symbols),
        stacks_(symbols, this, options.stacks) {}

  void add(const Item& item);
  // Call it once, while the blocks of the items still live.
  std::vector<ThreadEnd> finish();

 private:
  struct RunOrGap {
    Run run{};
    Cpu cpu = no_cpu;
    Doubt doubt = Doubt::none;
    std::shared_ptr<const Gap> gap{};
  };

  // The latest steps of one thread.
  struct Tail {
    ThreadEnd end;
    std::deque<Step> calls;
    std::deque<RunOrGap> latest;
    Mode mode = Mode::bits64;
    std::optional<CodePoint> interrupted;  // the instruction that was, since its last run
    std::ptrdiff_t revealed = 0;  // callers found by returning to them; depths count without them
    std::optional<HandledFault>
        unhandled;                     // the interrupt just before the batch that is being added
    std::vector<HandledFault> faults;  // outermost first
    std::size_t depth = 0;             // without inlined frames
    std::uint64_t instructions = 0;

    // For EndOptions::at.
    std::optional<ThreadEnd> at_call;  // its stack has inlined frames until finish()
    std::size_t frames_kept = 0;       // of that stack, those that have not been left since
    std::optional<std::uint64_t> call_in_batch;  // the thread's instructions before that call
  };

  void add(const Batch& batch);
  void add(const Event& event);
  void add(Gap gap);
  [[nodiscard]] const Function* function_of(const Run& run, const Place& place) const;
  [[nodiscard]] bool runs_in_cycles_functions(const ThreadEnd& end, const Batch& batch) const;
  void add_cycle(ThreadEnd& end, std::span<const Run> cycle) const;
  void add_runs(std::deque<RunOrGap>& latest, const Batch& batch, std::span<const Run> runs) const;
  static std::optional<Step> interrupted_step(const Tail& tail);
  void end_at_call(Tail& tail, const Place& place, std::span<const Frame> stack);
  void add_steps_before_call(Tail& tail, const Batch& batch);
  void complete(ThreadEnd& end) const;
  void enter(const Place& place, std::span<const Frame> stack) override;
  void leave(const Place& place, std::span<const Frame> stack, Moment now, Exit exit) override;
  template <class T>
  void keep(std::deque<T>& last, T value) const;
  [[nodiscard]] std::vector<Step> last_instructions(const std::deque<RunOrGap>& latest,
                                                    Pid process) const;

  std::size_t steps_;
  std::function<bool(const Function&)> ends_at_;
  LookupCache<bool> is_end_;
  Symbols symbols_;
  CallStacks stacks_;
  ThreadMap<Tail> tails_;
};

}  // namespace ptsb::stacks
