#include "stacks/end_collector.hpp"

#include <algorithm>

#include "symbols/symbol_index.hpp"
#include "walk/instructions.hpp"

namespace ptsb::stacks {
namespace {

// An uncounted cycle loses only its number of rounds: the thread is still where it was last seen.
bool loses_flow(const std::optional<Gap>& gap) {
  return gap && gap->cause != GapCause::uncounted_cycle;
}

}  // namespace

template <class T>
void EndCollector::keep(std::deque<T>& last, T value) const {
  last.push_back(std::move(value));
  if (last.size() > steps_) last.pop_front();
}

void EndCollector::add(const Item& item) {
  if (const auto* batch = std::get_if<Batch>(&item)) add(*batch);
  if (const auto* event = std::get_if<Event>(&item)) add(*event);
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
  tail.mode = batch.runs.back().block->mode;
  tail.kernel = batch.kernel;
  tail.interrupted.reset();
  if (!tail.end.cycle.empty() && runs_in_cycles_functions(tail.end, batch)) tail.end.cycle.clear();

  std::size_t runs = 0;
  for (std::size_t instructions = 0; runs < batch.runs.size() && instructions < steps_;) {
    instructions += batch.runs[batch.runs.size() - ++runs].block->count;
  }
  for (const Run& run : batch.runs.last(runs)) {
    keep(tail.latest, {run, batch.place.cpu, batch.doubt});
  }
}

void EndCollector::add(const Event& event) {
  if (event.kind != Event::Kind::interrupt || !event.from) return;
  if (tails_.find(event.place.thread) == nullptr) return;
  Tail& tail = tails_.of(event.place.thread);
  if (loses_flow(tail.end.gap) || tail.end.next.value_or(*event.from) != *event.from) return;
  tail.interrupted = {*event.from, event.file, event.file_offset, event.place.thread.pid};
  tail.end.next = event.from;
}

// An instruction that faults is not in the trace, yet the stack should lead to it.
void EndCollector::add_interrupted(Tail& tail, const CodePoint& point) {
  if (point.file == nullptr || point.offset >= point.file->bytes.size()) return;
  const Bytes code = point.file->read(point.offset, flow::longest_instruction);
  const Bytes bytes =
      code.first(std::max<std::size_t>(flow::decode_instruction(code, tail.mode).size, 1));
  ThreadEnd& end = tail.end;
  end.stopped_before = Step{
      end.place.time, end.place.cpu, end.doubt, point, {bytes.begin(), bytes.end()}, tail.mode};

  // The stack needs only its address, so a made-up block of one byte will do.
  static constexpr std::uint8_t size = 1;
  const Block& block = interrupted_blocks_.emplace_back(
      Block{point.file, point.offset, bytes.data(), &size, 1, size, Ending::none, tail.mode});
  const Run run{point.address, &block, end.place.time};
  stacks_.add(Batch{end.place, {&run, 1}, 1, {}, end.doubt, tail.kernel});
}

const Function* EndCollector::function_of(const Run& run, const Place& place) const {
  return symbols_.symbol(first_instruction(run, place.thread.pid)).function;
}

void EndCollector::add_cycle(ThreadEnd& end, std::span<const Run> cycle) const {
  end.cycle.clear();
  end.cycle_recurses = false;
  for (const Run& run : cycle) {
    const Function* function = function_of(run, end.place);
    if (std::ranges::find(end.cycle, function) == end.cycle.end()) end.cycle.push_back(function);
    end.cycle_recurses = end.cycle_recurses || run.block->ending == Ending::call;
  }
}

// If so, the thread has left the cycle, or another `uncounted_cycle` gap will report it again.
bool EndCollector::runs_in_cycles_functions(const ThreadEnd& end, const Batch& batch) const {
  return std::ranges::any_of(batch.runs, [&](const Run& run) {
    return std::ranges::find(end.cycle, function_of(run, batch.place)) != end.cycle.end();
  });
}

void EndCollector::add(Gap gap) {
  // Where a snapshot was taken shows nothing of any thread.
  const bool is_edge = gap.cause == GapCause::snapshot_edge;
  if (is_edge && gap.place.thread.tid == no_tid && tails_.find(gap.place.thread) == nullptr) return;
  Tail& tail = tails_.of(gap.place.thread);
  if (!is_edge || tail.latest.empty()) tail.end.place = gap.place;
  // The cycle's blocks die with the flow, so only the names of its functions are kept.
  if (!gap.cycle.empty()) add_cycle(tail.end, std::exchange(gap.cycle, {}));
  if (!loses_flow(tail.end.gap) || tail.end.gap->cause == GapCause::snapshot_edge)
    tail.end.gap = gap;
  const auto shared = std::make_shared<const Gap>(gap);
  // Of many gaps in a row, keep the first and the last, so that earlier steps are not pushed out.
  const auto drop_middle = [](auto& last) {
    if (last.size() >= 2 && last.back().gap && last[last.size() - 2].gap) last.pop_back();
  };
  drop_middle(tail.latest);
  drop_middle(tail.calls);
  keep(tail.latest, {.gap = shared});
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
  for (const RunOrGap& entry : tail.latest) {
    if (entry.gap) {
      keep(steps, {.time = entry.gap->place.time, .cpu = entry.gap->place.cpu, .gap = entry.gap});
      continue;
    }
    const CodePoint first = first_instruction(entry.run, tail.end.place.thread.pid);
    for_each_instruction(entry.run, [&](Address address, Bytes bytes) {
      keep(steps, {.time = entry.run.time,
                   .cpu = entry.cpu,
                   .doubt = entry.doubt,
                   .at = first + (address - first.address),
                   .bytes = {bytes.begin(), bytes.end()},
                   .mode = entry.run.block->mode});
    });
  }
  return {steps.begin(), steps.end()};
}

std::vector<ThreadEnd> EndCollector::finish() {
  std::vector<ThreadEnd> ends;
  tails_.for_each([&](Tail& tail) {
    const auto& gap = tail.end.gap;
    if (tail.interrupted && (!loses_flow(gap) || gap->cause == GapCause::kernel_missing)) {
      add_interrupted(tail, *tail.interrupted);
    }
    ThreadEnd& end = ends.emplace_back(tail.end);
    end.stack = stacks_.stack(end.place.thread);
    if (!end.stack.empty()) {
      const symbols::Routine& outermost =
          *Symbols::Index::of(symbols_).position(end.stack.front().at).routine;
      end.reaches_entry = outermost.role == symbols::Role::entry_point;
    }
    // A signal handler may have run since, on top of the cycle's frame.
    const auto is_in_cycle = [&](const Frame& frame) {
      return std::ranges::find(end.cycle, frame.function) != end.cycle.end();
    };
    const bool ends_in_cycle = gap && gap->cause == GapCause::uncounted_cycle;
    if (!ends_in_cycle && std::ranges::none_of(end.stack, is_in_cycle)) end.cycle.clear();
    end.calls.assign(tail.calls.begin(), tail.calls.end());
    end.instructions = last_instructions(tail);
  });
  std::stable_sort(ends.begin(), ends.end(), [](const ThreadEnd& one, const ThreadEnd& other) {
    return one.place.time < other.place.time;
  });
  return ends;
}

}  // namespace ptsb::stacks
