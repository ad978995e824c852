// Builds each program's history of JIT code from its jitdump files, which tell what code was
// compiled to which address, and when. A load holds whatever is mapped there, until another load or
// a file with other code replaces it.
#pragma once

#include <set>

#include "timeline/timeline.hpp"

namespace ptsb::flow {

// Collects jitdumps while the sideband is replayed. Their loads get ticks only afterwards, in
// fill(), because that needs the time at which the program ended.
class JitHistories {
 public:
  // `clock` converts a TSC to a tick. It is empty if the records have no times.
  JitHistories(const JitSources& sources, std::optional<pevent::TimeConv> clock, bool timed)
      : sources_(sources), clock_(clock), timed_(timed) {}

  void mapped(Program& program, const model::Origin& origin, Tick tick);
  // A function that `perf inject --jit` has made a file of.
  void injected(const Program& program, std::shared_ptr<const model::Origin> origin,
                ChangeTiming timing);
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
  struct Load {
    ChangeTiming timing;
    std::shared_ptr<const model::Origin> origin;
  };
  struct ProgramDumps {
    const Program* parent = nullptr;
    std::set<std::pair<std::string, model::Inode>> files;
    std::vector<Dump> dumps;
    std::vector<Load> injected;
    Tick end = last_tick;
  };

  void add(const Load& load, Program& program) const;
  void remove_covered(std::uint32_t mapped_version, std::span<const Load> later,
                      Program& program) const;
  [[nodiscard]] bool replaces_loads(const Version& version, std::span<const Load> later,
                                    const History& loads) const;
  void add_loads(const Dump& dump, Tick end, Tick last, std::vector<Load>& loads) const;
  static void inherit(const Program& parent, Program& child);

  const JitSources& sources_;
  std::optional<pevent::TimeConv> clock_;
  bool timed_;
  std::map<const Program*, ProgramDumps> programs_;
};

}  // namespace ptsb::flow
