// Without times, the records of two threads are in no sure order. This finds where that matters,
// and notes it in ProcessLife::disorder.
#pragma once

#include <deque>
#include <map>

#include "flow/timeline/timeline.hpp"

namespace ptsb::flow {

class Races {
 public:
  // `replaces`: it gives some address other code.
  void mapped(ProcessLife& process, const ThreadLife* author, const SidebandRecord& record,
              const model::Origin& origin, bool replaces);
  void forked(const ProcessLife& parent, const ThreadLife* author, ProcessLife& child, Tick tick);
  void executed(const ProcessLife& process) { unsettled_.erase(&process); }

 private:
  // A mapping that may really have come later than its place among other threads' records.
  struct Unsettled {
    const ThreadLife* author;
    Address begin, end;
    Tick latest;
    bool replaces;

    [[nodiscard]] bool races(const ThreadLife* other, Tick tick) const {
      return other != author && latest > tick;
    }
  };

  std::map<const ProcessLife*, std::deque<Unsettled>> unsettled_;
};

}  // namespace ptsb::flow
