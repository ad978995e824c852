#include "place/cut.hpp"

#include <algorithm>
#include <functional>

namespace ptsb::flow {
namespace {

std::span<const Step> steps_of(const Scan& scan, const Segment& segment) {
  return std::span(scan.steps).subspan(segment.first_step, segment.end_step - segment.first_step);
}

// The second part starts at the step `middle`, and right where the branch before it led.
Halves cut_before(const Scan& scan, const Segment& segment, std::uint32_t middle) {
  Halves halves{segment, segment};
  auto& [first, second] = halves;
  first.end_step = second.first_step = middle;
  if (middle != segment.first_step) second.offset = scan.base + scan.steps[middle - 1].offset;
  first.end_offset = second.offset;
  first.exit = Segment::Exit::last_step;
  first.end.reset();
  first.aborted = false;
  second.begin.reset();
  second.entry = Segment::Entry::flows_on;
  second.synced = second.after_loss = false;
  for (const Step& step : steps_of(scan, first)) {
    if (!step.is_branch()) second.time = Time{step.value};
    if (step.kind == Step::Kind::stamp) second.earliest = Time{step.value};
  }
  first.last_stamp = second.earliest;
  return halves;
}

// The first part ends by the first stamp from this step on.
void bound_by_stamp(const Scan& scan, std::uint32_t from, Halves& halves) {
  auto& [first, second] = halves;
  const auto rest = steps_of(scan, second).subspan(from - second.first_step);
  const auto stamp = std::find_if(rest.begin(), rest.end(),
                                  [](const Step& step) { return step.kind == Step::Kind::stamp; });
  first.latest_end = second.latest_begin =
      stamp != rest.end() ? Time{stamp->value} : second.latest_end;
}

}  // namespace

std::optional<Halves> cut_in_half(const Scan& scan, const Segment& segment) {
  const std::int64_t centre = (std::int64_t{segment.first_step} + segment.end_step) / 2;
  std::optional<std::uint32_t> middle, after_branch;
  for (std::uint32_t i = segment.first_step; i < segment.end_step; ++i) {
    const Step::Kind kind = scan.steps[i].kind;
    if (scan.steps[i].is_branch()) {
      after_branch = i + 1;
    } else if (kind != Step::Kind::stamp) {
      continue;
    }
    // Nothing of the segment runs after its last step, unless its exit says so.
    const bool runs_on = i + 1 != segment.end_step || segment.exit != Segment::Exit::last_step;
    if (kind == Step::Kind::bits || !after_branch || !runs_on) continue;
    if (!middle || std::abs(*after_branch - centre) < std::abs(*middle - centre))
      middle = after_branch;
  }
  if (!middle) return {};
  Halves halves = cut_before(scan, segment, *middle);
  if (const Step& last = scan.steps[*middle - 1]; last.kind == Step::Kind::target) {
    halves.second.begin = Address{last.value};
  }
  bound_by_stamp(scan, *middle, halves);
  return halves;
}

std::optional<Halves> cut_at(Scan& scan, const Segment& segment, Progress progress,
                             Address address) {
  const auto steps = steps_of(scan, segment);
  std::vector<Step> used(steps.begin(), steps.begin() + (progress.step - segment.first_step));
  std::vector<Step> rest(steps.begin() + std::ssize(used), steps.end());
  if (progress.bits_left != 0) {
    const auto shared = std::find_if(
        used.rbegin(), used.rend(), [](const Step& step) { return step.kind == Step::Kind::bits; });
    if (shared == used.rend()) return {};
    Step& unused = *rest.insert(rest.begin(), *shared);
    unused.count = static_cast<std::uint8_t>(progress.bits_left);
    shared->count = static_cast<std::uint8_t>(shared->count - unused.count);
    unused.value <<= shared->count;
    shared->value &= ~(~0ULL >> shared->count);
    if (shared->count == 0) used.erase(std::next(shared).base());
  }
  // Times after the last branch that was used may be later than the address.
  const auto last_branch = std::find_if(used.rbegin(), used.rend(), std::mem_fn(&Step::is_branch));
  const auto steps_before = static_cast<std::uint32_t>(used.rend() - last_branch);

  Segment whole = segment;
  whole.first_step = static_cast<std::uint32_t>(scan.steps.size());
  scan.steps.insert(scan.steps.end(), used.begin(), used.end());
  scan.steps.insert(scan.steps.end(), rest.begin(), rest.end());
  whole.end_step = static_cast<std::uint32_t>(scan.steps.size());
  Halves halves = cut_before(scan, whole, whole.first_step + steps_before);
  auto& [first, second] = halves;
  first.exit = Segment::Exit::reaches;
  first.end = second.begin = address;

  // The address lies somewhere before the next branch.
  std::uint32_t next = second.first_step;
  while (next != second.end_step && !scan.steps[next].is_branch()) ++next;
  bound_by_stamp(scan, next, halves);
  return halves;
}

}  // namespace ptsb::flow
