// The code that JIT compilers made, over time.
#pragma once

#include <set>

#include "timeline/timeline.hpp"

namespace ptsb::flow {

// Collects jitdumps while the sideband is replayed. Their loads are placed only afterwards, since
// the end of a program bounds their clock.
class JitHistories {
 public:
  // `clock` is missing unless a TSC can be made a tick.
  JitHistories(const JitdumpReader& jitdumps, std::optional<pevent::TimeConv> clock, bool timed)
      : jitdumps_(jitdumps), clock_(clock), timed_(timed) {}

  void mapped(Program& program, const model::Origin& origin, Tick tick);
  void forked(const Program& parent, const Program& child);
  void ended(const Program& program, Tick tick);
  // Parents come before their children. `last` is the tick of the last record.
  void fill(Program& program, Tick last);

 private:
  struct Dump {
    Tick mapped_at{};
    std::vector<code::JitLoad> loads;
  };
  struct ProgramDumps {
    const Program* parent = nullptr;
    std::set<std::string> names;
    std::vector<Dump> dumps;
    Tick end = last_tick;
  };
  struct Load {
    ChangeTiming timing;
    std::shared_ptr<const model::Origin> origin;
  };

  void add_loads(const Dump& dump, Tick end, Tick last, std::vector<Load>& loads) const;
  static void inherit(const Program& parent, Program& child);

  const JitdumpReader& jitdumps_;
  std::optional<pevent::TimeConv> clock_;
  bool timed_;
  std::map<const Program*, ProgramDumps> programs_;
};

}  // namespace ptsb::flow
