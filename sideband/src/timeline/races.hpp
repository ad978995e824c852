// Without times, the records of two threads are in no sure order. This finds where that matters,
// and notes it in Program::unordered.
#pragma once

#include <deque>
#include <map>

#include "timeline/timeline.hpp"

namespace ptsb::flow {

class MappingRaces {
 public:
  // `replaces`: it gives some address other code.
  void mapped(Program& program, const ThreadLife* author, const SidebandRecord& record,
              const model::Origin& origin, bool replaces);
  void forked(const Program& parent, const ThreadLife* author, Program& child, Tick tick);

 private:
  // A mapping that may really have come later than its place among other threads' records.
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
