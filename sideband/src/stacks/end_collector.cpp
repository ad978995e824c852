#include "stacks/end_collector.hpp"

#include <algorithm>

#include "symbols/symbol_index.hpp"
#include "walk/instructions.hpp"
#include "walk/system_calls.hpp"

namespace ptsb::stacks {
namespace {

// An uncounted cycle loses only its number of rounds: the thread is still where it was last seen.
bool loses_flow(const std::optional<Gap>& gap) {
  return gap && gap->cause != GapCause::uncounted_cycle;
}

// The number may be loaded before a jump to the system call, as in _exit.
std::optional<flow::SystemCall> last_system_call(std::span<const Run> runs) {
  Block block = *runs.back().block;
  if (block.ending != Ending::far_call || runs.size() == 1) return flow::system_call_of(block);
  const Block& before = *runs[runs.size() - 2].block;
  if (before.ending != Ending::jump) return flow::system_call_of(block);
  std::vector<std::uint8_t> bytes, lengths;
  for (const Run& run : runs.last(2)) {
    bytes.insert(bytes.end(), run.block->bytes, run.block->bytes + run.block->size);
    lengths.insert(lengths.end(), run.block->lengths, run.block->lengths + run.block->count);
  }
  block.bytes = bytes.data();
  block.lengths = lengths.data();
  block.size = static_cast<std::uint16_t>(bytes.size());
  block.count = static_cast<std::uint16_t>(lengths.size());
  return flow::system_call_of(block);
}

}  // namespace

template <class T>
void EndCollector::keep(std::deque<T>& last, T value) const {
  last.push_back(std::move(value));
  if (last.size() > steps_) last.pop_front();
}

void EndCollector::add(const Item& item) {
  if (const auto* batch = std::get_if<Batch>(&item)) return add(*batch);
  if (const auto* event = std::get_if<Event>(&item)) return add(*event);
  stacks_.add(item);
  add(std::get<Gap>(item));
}

void EndCollector::add(const Batch& batch) {
  Tail& tail = tails_.of(batch.place.thread);
  tail.end.doubt = batch.doubt;
  stacks_.add(batch);
  add_steps_before_call(tail, batch);
  tail.instructions += batch.instructions;
  // The kernel's code comes between a fault and its handler.
  if (!batch.kernel) tail.unhandled.reset();

  const Block& last = *batch.runs.back().block;
  tail.end.place = batch.place;
  tail.end.place.time = batch.runs.back().time;
  tail.end.ending = last.ending;
  tail.end.next = batch.next;
  tail.end.gap.reset();
  const auto number = last_system_call(batch.runs);
  tail.end.system_call = number ? std::optional(raw(*number)) : std::nullopt;
  tail.mode = last.mode;
  tail.interrupted.reset();
  if (!tail.end.cycle.empty() && runs_in_cycles_functions(tail.end, batch)) tail.end.cycle.clear();
  add_runs(tail.latest, batch, batch.runs);
}

void EndCollector::add_runs(std::deque<RunOrGap>& latest, const Batch& batch,
                            std::span<const Run> runs) const {
  std::size_t count = 0;
  for (std::size_t instructions = 0; count < runs.size() && instructions < steps_;) {
    instructions += runs[runs.size() - ++count].block->count;
  }
  for (const Run& run : runs.last(count)) keep(latest, {run, batch.place.cpu, batch.doubt});
}

void EndCollector::add(const Event& event) {
  stacks_.add(event);
  if (event.kind != Event::Kind::interrupt || !event.from) return;
  if (tails_.find(event.place.thread) == nullptr) return;
  Tail& tail = tails_.of(event.place.thread);
  if (tail.call_in_batch) add_steps_before_call(tail, {.place = event.place});
  if (loses_flow(tail.end.gap)) return;
  // After sigreturn, the instruction that faulted may do so again at once.
  if (tail.end.next.value_or(*event.from) != *event.from) tail.end.ending = Ending::none;
  tail.interrupted = {*event.from, event.file, event.file_offset, event.place.thread.pid};
  tail.end.next = event.from;
  tail.end.system_call.reset();
  if (raw(*event.from) >> 63 != 0) return;
  tail.unhandled = {.time = tail.end.place.time,
                    .ending = tail.end.ending,
                    .next = *event.from,
                    .stopped_before = interrupted_step(tail)};
}

// An instruction that faults is not in the trace.
std::optional<Step> EndCollector::interrupted_step(const Tail& tail) {
  const CodePoint point = tail.interrupted.value_or(CodePoint{});
  if (point.file == nullptr || point.offset >= point.file->bytes.size()) return {};
  const Bytes code = point.file->read(point.offset, Block::longest_instruction);
  const Bytes bytes =
      code.first(std::max<std::size_t>(flow::decode_instruction(code, tail.mode).size, 1));
  const ThreadEnd& end = tail.end;
  return Step{end.place.time, end.place.cpu, end.doubt, point, {bytes.begin(), bytes.end()},
              tail.mode};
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
  if (!loses_flow(tail.end.gap) || !is_loss(tail.end.gap->cause)) tail.end.gap = gap;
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
  if (frame.kind == Frame::Kind::signal && tail.unhandled) {
    HandledFault& fault = tail.faults.emplace_back(*std::exchange(tail.unhandled, std::nullopt));
    fault.handler = frame.function;
    fault.frames = tail.depth;
  }
  if (frame.kind != Frame::Kind::inlined) ++tail.depth;
  if (frame.kind >= Frame::Kind::found && frame.kind != Frame::Kind::inlined) return;
  const bool jumped = frame.kind == Frame::Kind::tail_call || stack.size() == 1;
  keep(tail.calls, {.time = frame.entered.time,
                    .cpu = place.cpu,
                    .doubt = tail.end.doubt,
                    .at = jumped ? frame.jumped_from : stack[stack.size() - 2].at,
                    .callee = frame.function,
                    .kind = frame.kind,
                    .depth = std::ssize(stack) - tail.revealed});
  if (ends_at_ && is_end_.get(frame.function, {}, [&] { return ends_at_(*frame.function); }))
    end_at_call(tail, place, stack);
}

void EndCollector::leave(const Place& place, std::span<const Frame> stack, Moment, Exit exit) {
  const Frame& frame = stack.back();
  Tail& tail = tails_.of(place.thread);
  tail.frames_kept = std::min(tail.frames_kept, stack.size() - 1);
  if (frame.kind == Frame::Kind::inlined) return;
  --tail.depth;
  const bool is_replaced = exit == Exit::tail_call || frame.kind == Frame::Kind::lazy_binding;
  if (!tail.faults.empty() && tail.depth + (is_replaced ? 1 : 0) <= tail.faults.back().frames)
    tail.faults.pop_back();
}

void EndCollector::end_at_call(Tail& tail, const Place& place, std::span<const Frame> stack) {
  const Moment now = stack.back().entered;
  // To copy all frames at each call of a recursive function would take quadratic time. The last one
  // that was kept has moved on, and a gap may have marked those below it.
  std::vector<Frame> frames = tail.at_call ? std::move(tail.at_call->stack) : std::vector<Frame>{};
  std::size_t same = std::max<std::size_t>(std::exchange(tail.frames_kept, stack.size()), 1) - 1;
  while (same != 0 && frames[same - 1].before_gap != stack[same - 1].before_gap) --same;
  frames.resize(same);
  frames.insert(frames.end(), stack.begin() + static_cast<std::ptrdiff_t>(same), stack.end());
  ThreadEnd& end = tail.at_call.emplace(ThreadEnd{
      .place = place, .calls = {tail.calls.begin(), tail.calls.end()}, .doubt = tail.end.doubt});
  end.place.time = now.time;
  end.stack = std::move(frames);
  tail.call_in_batch = now.instructions;
}

// This is done once for each batch, however many calls it has.
void EndCollector::add_steps_before_call(Tail& tail, const Batch& batch) {
  const auto call = std::exchange(tail.call_in_batch, std::nullopt);
  if (!call) return;
  std::size_t count = 0;
  for (std::uint64_t ran = tail.instructions; count < batch.runs.size(); ++count) {
    if ((ran += batch.runs[count].block->count) > *call) break;
  }
  std::deque<RunOrGap> latest = tail.latest;
  add_runs(latest, batch, batch.runs.first(count));
  tail.at_call->instructions = last_instructions(latest, batch.place.thread.pid);
}

std::vector<Step> EndCollector::last_instructions(const std::deque<RunOrGap>& latest,
                                                  Pid process) const {
  std::deque<Step> steps;
  for (const RunOrGap& entry : latest) {
    if (entry.gap) {
      keep(steps, {.time = entry.gap->place.time, .cpu = entry.gap->place.cpu, .gap = entry.gap});
      continue;
    }
    const CodePoint first = first_instruction(entry.run, process);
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

void EndCollector::complete(ThreadEnd& end) const {
  if (end.stack.empty()) return;
  const Frame& outermost = end.stack.front();
  end.reaches_entry = outermost.origin == Frame::Kind::started ||
                      (outermost.kind != Frame::Kind::unknown &&
                       Symbols::Index::of(symbols_).position(outermost.at).routine->role ==
                           symbols::Role::entry_point);
}

std::vector<ThreadEnd> EndCollector::finish() {
  std::vector<ThreadEnd> ends;
  tails_.for_each([&](Tail& tail) {
    if (ends_at_) {
      if (!tail.at_call) return;
      tail.at_call->stack = without_inlined(tail.at_call->stack);
      complete(ends.emplace_back(*tail.at_call));
      return;
    }
    const auto& gap = tail.end.gap;
    ThreadEnd& end = ends.emplace_back(tail.end);
    if (!loses_flow(gap) || gap->cause == GapCause::kernel_missing ||
        gap->cause == GapCause::snapshot_edge)
      end.stopped_before = interrupted_step(tail);
    end.stack = stacks_.stack(end.place.thread);
    complete(end);
    if (!tail.faults.empty()) end.fault = tail.faults.front();
    // A signal handler may have run since, on top of the cycle's frame.
    const auto is_in_cycle = [&](const Frame& frame) {
      return std::ranges::find(end.cycle, frame.function) != end.cycle.end();
    };
    const bool ends_in_cycle = gap && gap->cause == GapCause::uncounted_cycle;
    if (!ends_in_cycle && std::ranges::none_of(end.stack, is_in_cycle)) end.cycle.clear();
    end.calls.assign(tail.calls.begin(), tail.calls.end());
    end.instructions = last_instructions(tail.latest, end.place.thread.pid);
  });
  std::stable_sort(ends.begin(), ends.end(), [](const ThreadEnd& one, const ThreadEnd& other) {
    return one.place.time < other.place.time;
  });
  return ends;
}

}  // namespace ptsb::stacks
