#include "flow/place/split.hpp"

#include <algorithm>
#include <utility>

namespace ptsb::flow {

void split_segment(const Scan& scan, const Segment& segment, std::vector<Segment>& parts) {
  Segment part = segment;
  std::size_t unbounded = parts.size();  // parts from here on have had no stamp after them
  Time stamp = segment.earliest, time = segment.time;
  std::optional<Time> branch_time;  // of the last branch, if `part` has one

  const auto cut = [&](std::uint32_t step, std::uint64_t offset, std::optional<Address> begin) {
    Segment& before = parts.emplace_back(part);
    before.end_step = part.first_step = step;
    before.end_offset = part.offset = offset;
    before.exit = Segment::Exit::last_step;
    before.end.reset();
    before.aborted = false;
    part.begin = begin;
    part.entry = Segment::Entry::flows_on;
    part.synced = false;
    part.earliest = stamp;
    part.latest_begin = segment.latest_end;
    part.time = *std::exchange(branch_time, {});
  };

  for (std::uint32_t i = segment.first_step; i < segment.end_step; ++i) {
    const Step& step = scan.steps[i];
    // Nothing of the segment runs after its last step, unless its exit says so.
    const bool runs_on = i + 1 != segment.end_step || segment.exit != Segment::Exit::last_step;
    if (step.is_branch()) {
      branch_time = time;
      if (step.kind == Step::Kind::target && runs_on) {
        cut(i + 1, scan.base + step.offset, Address{step.value});
      }
      continue;
    }
    time = Time{step.value};
    if (step.kind == Step::Kind::estimate) continue;
    // The code after the last branch may have run before this stamp, so its part starts earlier.
    if (branch_time && runs_on) cut(i, scan.base + step.offset, {});
    stamp = time;
    part.latest_begin = std::min(part.latest_begin, stamp);
    for (; unbounded < parts.size(); ++unbounded) {
      parts[unbounded].latest_begin = std::min(parts[unbounded].latest_begin, stamp);
      parts[unbounded].latest_end = stamp;
    }
  }
  parts.push_back(part);
}

}  // namespace ptsb::flow
