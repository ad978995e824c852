#include "decoder.hpp"

#include <algorithm>
#include <utility>

namespace ptsb::python {
namespace {

FlowOptions fitted(FlowOptions options, Wanted wanted) {
  options.counts_only = !wanted.runs && !wanted.calls;
  options.for_call_stacks = wanted.calls;
  return options;
}

}  // namespace

Decoder::Decoder(const Recording& recording, const Symbols& symbols, FlowOptions options,
                 Wanted wanted)
    : wanted_(wanted), flow_(recording, fitted(std::move(options), wanted)) {
  StackOptions stack_options;
  if (wanted.inlined) stack_options.inlined = [](const Function&) { return true; };
  if (wanted.calls) stacks_ = CallStacks(symbols, this, stack_options);
}

Chunk Decoder::read(std::size_t limit, const std::function<void()>& on_item) {
  Chunk chunk;
  if (wanted_.runs) chunk.runs.reserve(limit);
  for (;;) {
    take_runs(chunk, limit);
    for (; !calls_left_.empty() && chunk.rows() < limit; calls_left_.pop_front())
      chunk.calls.push_back(calls_left_.front());
    if (has_ended_ || chunk.rows() == limit || chunk.marks.size() == limit) return chunk;
    on_item();
    if (const Item* item = flow_.next()) {
      take(*item, chunk);
    } else {
      has_ended_ = true;
      if (stacks_) stacks_->finish();
    }
  }
}

void Decoder::take(const Item& item, Chunk& chunk) {
  if (const auto* batch = std::get_if<Batch>(&item)) {
    if (batch->doubt != Doubt::none) ++threads_.of(batch->place.thread).flaws.doubts;
    batch_ = batch;
    if (wanted_.runs) runs_left_ = batch->runs;
  } else if (const auto* gap = std::get_if<Gap>(&item)) {
    ThreadState& thread = threads_.of(gap->place.thread);
    thread.after_gap = true;
    ++thread.flaws.gaps;
    chunk.marks.push_back({chunk.rows(), item});
  } else if (wanted_.events) {
    chunk.marks.push_back({chunk.rows(), item});
  }
  if (stacks_) stacks_->add(item);
}

void Decoder::take_runs(Chunk& chunk, std::size_t limit) {
  const auto runs = runs_left_.first(std::min(runs_left_.size(), limit - chunk.rows()));
  if (runs.empty()) return;
  runs_left_ = runs_left_.subspan(runs.size());
  chunk.runs.insert(chunk.runs.end(), runs.data(), runs.data() + runs.size());
  chunk.stretches.push_back(
      {.rows = runs.size(),
       .thread = batch_->place.thread,
       .cpu = batch_->place.cpu,
       .next = runs_left_.empty() ? batch_->next.value_or(Address{}) : runs_left_[0].address,
       .doubt = batch_->doubt,
       .kernel = batch_->kernel,
       .after_gap = std::exchange(threads_.of(batch_->place.thread).after_gap, false)});
}

void Decoder::enter(const Place& place, std::span<const Frame> stack) {
  ThreadState& thread = threads_.of(place.thread);
  // A revealed caller has been running for at least as long as the callee that revealed it.
  const bool is_older = stack.back().kind == Frame::Kind::revealed && thread.last_left;
  thread.open_calls.push_back(is_older ? *thread.last_left
                                       : CallStart{stack.back().entered, thread.flaws});
}

void Decoder::leave(const Place& place, std::span<const Frame> stack, Moment now, Exit exit) {
  ThreadState& thread = threads_.of(place.thread);
  const CallStart start = thread.open_calls.back();
  thread.open_calls.pop_back();
  thread.last_left = start;
  const Frame& frame = stack.back();
  const Frame caller = stack.size() > 1 ? stack[stack.size() - 2] : Frame{};
  calls_left_.push_back(
      {.thread = place.thread,
       .function = frame.function,
       .caller = caller.function,
       .site = frame.kind == Frame::Kind::tail_call ? frame.jumped_from : caller.at,
       .begin = start.moment,
       .end = now,
       .depth = static_cast<std::uint32_t>(stack.size() - 1),
       .kind = frame.kind,
       .exit = exit,
       .uncertain = frame.uncertain || thread.flaws.doubts != start.flaws.doubts,
       .has_gap = frame.before_gap || frame.kind == Frame::Kind::unknown ||
                  thread.flaws.gaps != start.flaws.gaps});
}

}  // namespace ptsb::python
