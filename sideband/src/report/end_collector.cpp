#include "report/end_collector.hpp"

#include <algorithm>

#include "report/symbol_index.hpp"

namespace ptsb::report {

template <class T>
void EndCollector::keep(std::deque<T>& last, T value) const {
  last.push_back(std::move(value));
  if (last.size() > steps_) last.pop_front();
}

void EndCollector::add(const Item& item) {
  if (const auto* batch = std::get_if<Batch>(&item)) add(*batch);
  stacks_.add(item);
  if (const auto* gap = std::get_if<Gap>(&item)) add(*gap);
}

void EndCollector::add(const Batch& batch) {
  Tail& tail = tails_.of(batch.place.thread);
  tail.end.place = batch.place;
  tail.end.place.time = batch.runs.back().time;
  tail.end.ending = batch.runs.back().block->ending;
  tail.end.next = batch.next;
  tail.end.doubt = batch.doubt;
  tail.end.gap.reset();

  std::size_t runs = 0;
  for (std::size_t instructions = 0; runs < batch.runs.size() && instructions < steps_;) {
    instructions += batch.runs[batch.runs.size() - ++runs].block->count;
  }
  for (const Run& run : batch.runs.last(runs)) {
    keep(tail.stretches, {run, batch.place.cpu, batch.doubt});
  }
}

void EndCollector::add(const Gap& gap) {
  Tail& tail = tails_.of(gap.place.thread);
  tail.end.place = gap.place;
  if (!tail.end.gap || tail.end.gap->cause == GapCause::snapshot_edge) tail.end.gap = gap;
  const auto shared = std::make_shared<const Gap>(gap);
  keep(tail.stretches, {.gap = shared});
  keep(tail.calls, {.time = gap.place.time, .cpu = gap.place.cpu, .gap = shared});
}

void EndCollector::enter(const Place& place, std::span<const Frame> stack) {
  Tail& tail = tails_.of(place.thread);
  const Frame& frame = stack.back();
  if (frame.kind == Frame::Kind::revealed) ++tail.revealed;
  if (frame.kind >= Frame::Kind::found) return;
  const bool jumped = frame.kind == Frame::Kind::tail_call || stack.size() == 1;
  keep(tail.calls, {.time = frame.entered.time,
                    .cpu = place.cpu,
                    .doubt = tail.end.doubt,
                    .at = jumped ? frame.jumped_from : stack[stack.size() - 2].at,
                    .callee = frame.function,
                    .kind = frame.kind,
                    .depth = std::ssize(stack) - tail.revealed});
}

std::vector<Step> EndCollector::last_instructions(const Tail& tail) const {
  std::deque<Step> steps;
  for (const Stretch& stretch : tail.stretches) {
    if (stretch.gap) {
      keep(steps,
           {.time = stretch.gap->place.time, .cpu = stretch.gap->place.cpu, .gap = stretch.gap});
      continue;
    }
    const CodePoint first = first_instruction(stretch.run, tail.end.place.thread.pid);
    for_each_instruction(stretch.run, [&](Address address, Bytes bytes) {
      keep(steps, {.time = stretch.run.time,
                   .cpu = stretch.cpu,
                   .doubt = stretch.doubt,
                   .at = first + (address - first.address),
                   .bytes = {bytes.begin(), bytes.end()},
                   .mode = stretch.run.block->mode});
    });
  }
  return {steps.begin(), steps.end()};
}

std::vector<ThreadEnd> EndCollector::ends() const {
  std::vector<ThreadEnd> ends;
  tails_.for_each([&](const Tail& tail) {
    ThreadEnd& end = ends.emplace_back(tail.end);
    end.stack = stacks_.stack(end.place.thread);
    if (!end.stack.empty()) {
      const Routine& outermost = *symbols_.index().position(end.stack.front().at).routine;
      end.reaches_entry = outermost.role == Role::entry_point;
    }
    end.calls.assign(tail.calls.begin(), tail.calls.end());
    end.instructions = last_instructions(tail);
  });
  std::stable_sort(ends.begin(), ends.end(), [](const ThreadEnd& one, const ThreadEnd& other) {
    return one.place.time < other.place.time;
  });
  return ends;
}

}  // namespace ptsb::report
