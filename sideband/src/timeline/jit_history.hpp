// Builds each program's history of JIT code from its jitdump files, which tell what code was
// compiled to which address, and when.
#pragma once

#include <set>

#include "timeline/timeline.hpp"

namespace ptsb::flow {

// Collects jitdumps while the sideband is replayed. Their loads get ticks only afterwards, in
// fill(), because that needs the time at which the program ended.
class JitHistories {
 public:
  // `clock` converts a TSC to a tick. It is empty if the records have no times.
  JitHistories(const JitdumpReader& jitdumps, std::optional<pevent::TimeConv> clock, bool timed)
      : jitdumps_(jitdumps), clock_(clock), timed_(timed) {}

  void mapped(Program& program, const model::Origin& origin, Tick tick);
  void forked(const Program& parent, const Program& child);
  void ended(const Program& program, Tick tick);
  // Builds Program::jit. Call it for parents before their children. `last` is the last record's
  // tick.
  void fill(Program& program, Tick last);

 private:
  struct Dump {
    Tick mapped_at{};  // when the process mapped the dump file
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
