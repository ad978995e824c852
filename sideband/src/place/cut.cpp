#include "place/cut.hpp"

#include <algorithm>
#include <functional>

namespace ptsb::flow {
namespace {

// The second part starts at the step `middle`, and right where the branch before it led.
Halves cut_before(const Scan& scan, const Segment& segment, std::size_t middle) {
  Halves halves{segment, segment};
  auto& [first, second] = halves;
  first.steps = segment.steps.first(middle);
  second.steps = segment.steps.subspan(middle);
  if (middle != 0) second.offset = scan.base + first.steps.back().offset;
  first.end_offset = second.offset;
  first.exit = Segment::Exit::last_step;
  first.end.reset();
  first.aborted = false;
  second.begin.reset();
  second.entry = Segment::Entry::flows_on;
  second.synced = second.after_loss = false;
  for (const Step& step : first.steps) {
    if (!step.is_branch()) second.time = Time{step.value};
    if (step.kind == Step::Kind::stamp) second.earliest = Time{step.value};
  }
  first.last_stamp = second.earliest;
  return halves;
}

// The first part ends by the first stamp from this step on.
void bound_by_stamp(std::span<const Step> rest, Halves& halves) {
  auto& [first, second] = halves;
  const auto stamp = std::find_if(rest.begin(), rest.end(),
                                  [](const Step& step) { return step.kind == Step::Kind::stamp; });
  first.latest_end = second.latest_begin =
      stamp != rest.end() ? Time{stamp->value} : second.latest_end;
}

}  // namespace

std::optional<Halves> cut_in_half(const Scan& scan, const Segment& segment) {
  const auto steps = segment.steps;
  const auto off_centre = [centre = steps.size() / 2](std::size_t i) {
    return i > centre ? i - centre : centre - i;
  };
  std::optional<std::size_t> middle, after_branch;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Step::Kind kind = steps[i].kind;
    if (steps[i].is_branch()) {
      after_branch = i + 1;
    } else if (kind != Step::Kind::stamp) {
      continue;
    }
    // Nothing of the segment runs after its last step, unless its exit says so.
    const bool runs_on = i + 1 != steps.size() || segment.exit != Segment::Exit::last_step;
    if (kind == Step::Kind::bits || !after_branch || !runs_on) continue;
    if (!middle || off_centre(*after_branch) < off_centre(*middle)) middle = after_branch;
  }
  if (!middle) return {};
  Halves halves = cut_before(scan, segment, *middle);
  if (const Step& last = steps[*middle - 1]; last.kind == Step::Kind::target) {
    halves.second.begin = Address{last.value};
  }
  bound_by_stamp(halves.second.steps, halves);
  return halves;
}

std::optional<Halves> cut_at(const Scan& scan, const Segment& segment, Progress progress,
                             Address address, PacketStore& store) {
  const auto steps = segment.steps;
  std::vector<Step> used(steps.begin(), steps.begin() + static_cast<std::ptrdiff_t>(progress.step));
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
  const auto steps_before = static_cast<std::size_t>(used.rend() - last_branch);

  used.insert(used.end(), rest.begin(), rest.end());
  Segment whole = segment;
  whole.steps = store.emplace_back(std::move(used));
  Halves halves = cut_before(scan, whole, steps_before);
  auto& [first, second] = halves;
  first.exit = Segment::Exit::reaches;
  first.end = second.begin = address;

  // The address lies somewhere before the next branch.
  bound_by_stamp({std::ranges::find_if(second.steps, &Step::is_branch), second.steps.end()},
                 halves);
  return halves;
}

}  // namespace ptsb::flow
