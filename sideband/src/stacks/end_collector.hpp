// Keeps the last steps of each thread as its flow goes by.
#pragma once

#include <deque>

#include "sideband/thread_map.hpp"
#include "sideband/trace_end.hpp"

namespace ptsb::stacks {

class EndCollector : CallObserver {
 public:
  EndCollector(const Symbols& symbols, std::size_t steps)
      : steps_(steps), symbols_(symbols), stacks_(symbols, this) {}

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
    bool kernel = false;
    std::optional<CodePoint> interrupted;  // the instruction that was, since its last run
    std::ptrdiff_t revealed = 0;  // callers found by returning to them; depths count without them
  };

  void add(const Batch& batch);
  void add(const Event& event);
  void add(Gap gap);
  [[nodiscard]] const Function* function_of(const Run& run, const Place& place) const;
  [[nodiscard]] bool runs_in_cycles_functions(const ThreadEnd& end, const Batch& batch) const;
  void add_cycle(ThreadEnd& end, std::span<const Run> cycle) const;
  void add_interrupted(Tail& tail, const CodePoint& point);
  void enter(const Place& place, std::span<const Frame> stack) override;
  void leave(const Place&, std::span<const Frame>, Moment, Exit) override {}
  template <class T>
  void keep(std::deque<T>& last, T value) const;
  [[nodiscard]] std::vector<Step> last_instructions(const Tail& tail) const;

  std::size_t steps_;
  Symbols symbols_;
  CallStacks stacks_;
  ThreadMap<Tail> tails_;
  std::deque<Block> interrupted_blocks_;  // made up by add_interrupted()
};

}  // namespace ptsb::stacks
