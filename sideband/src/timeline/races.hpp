// If records have no times, the order of two threads' mmaps and forks is not known. This finds the
// addresses whose code depends on that order, and adds them to Program::unordered.
#pragma once

#include <deque>
#include <map>

#include "timeline/timeline.hpp"

namespace ptsb::flow {

class MappingRaces {
 public:
  // `replaces`: the mapping overwrites different code.
  void mapped(Program& program, const ThreadLife* author, const SidebandRecord& record,
              const model::Origin& origin, bool replaces);
  void forked(const Program& parent, const ThreadLife* author, Program& child, Tick tick);

 private:
  // A mapping that may have taken effect as late as `latest`, after other threads' later records.
  struct RecentMapping {
    const ThreadLife* author;
    Address begin, end;
    Tick latest;
    bool replaces;

    [[nodiscard]] bool races(const ThreadLife* other, Tick tick) const {
      return other != author && latest > tick;
    }
  };

  std::map<const Program*, std::deque<RecentMapping>> recent_;
};

}  // namespace ptsb::flow
