// Picks a function's slowest calls and its median one, in memory that does not grow with their
// number. A second pass then makes a profile of each.
#pragma once

#include <map>

#include "profile/metered_stacks.hpp"
#include "profile/rows.hpp"

namespace ptsb::profiles {

struct ChosenCall {
  ProfiledCall call;
  // With the thread, these find the call again.
  const Function* function = nullptr;
  std::uint64_t instructions_before = 0;
};

class CallChooser {
 public:
  void add(const ChosenCall& call, std::size_t most);
  [[nodiscard]] std::vector<ChosenCall> slowest() const;
  // Of those that ended. It is close to the middle in duration, and then in instructions.
  [[nodiscard]] std::optional<ChosenCall> median() const;

 private:
  struct Alike {
    ChosenCall last;
    std::uint64_t count = 0;
  };

  std::vector<ChosenCall> slowest_;  // a heap, with the fastest on top
  std::map<std::pair<std::uint64_t, std::uint64_t>, Alike> by_cost_;
  std::uint64_t ended_ = 0;
};

// Takes the items that the calls were chosen from once more, and fills in each one's `functions`.
class CallProfiler {
 public:
  CallProfiler(const Symbols& symbols, const ProfileOptions& options, const TraceClock& clock)
      : rows_(symbols, options), stacks_(symbols, options, clock, *this) {}

  // `result` must stay where it is.
  void want(const ChosenCall& chosen, ProfiledCall& result);
  void add(const Item& item) { stacks_.add(item); }
  [[nodiscard]] bool is_done() const { return wanted_.empty() && open_.empty(); }
  void finish() { stacks_.finish(); }

 private:
  friend MeteredStacks<CallProfiler>;

  struct OpenCall {
    std::vector<ProfiledCall*> results;
    RowCopies rows;
    Tally tally;
    std::vector<Row*> frames;
    Cost charged;

    void charge(const Cost& now);
  };

  void select(const Thread& thread) { thread_ = thread; }
  static void begin(const Batch&) {}
  static void end(const Batch&) {}
  static void reach(Moment) {}
  void enter(std::span<const Frame> stack, const Reading& now);
  void leave(const Frame& frame, CallObserver::Exit exit, const Reading& now);

  Rows rows_;
  Thread thread_;
  std::map<std::tuple<std::uint32_t, std::uint64_t, const Function*>, std::vector<ProfiledCall*>>
      wanted_;
  std::multimap<std::uint32_t, OpenCall> open_;  // by the thread's serial
  MeteredStacks<CallProfiler> stacks_;
};

}  // namespace ptsb::profiles
