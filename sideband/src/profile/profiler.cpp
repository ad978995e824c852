#include "profile/profiler.hpp"

#include <utility>

namespace ptsb::profiles {

Profiler::Profiler(const Symbols& symbols, const ProfileOptions& options, const TraceClock& clock)
    : options_(options),
      clock_(clock),
      is_by_source_(options.by == ProfileOptions::By::line ||
                    options.by == ProfileOptions::By::file),
      has_focus_(options.by == ProfileOptions::By::function && options.focus),
      rows_(symbols, options),
      tally_([this](const Call& call, const Reading& now, bool has_ended) {
        add_call_of_focus(call, now, has_ended);
      }),
      stacks_(symbols, options, clock, *this) {}

void Profiler::add(const Item& item) { stacks_.add(item); }

void Profiler::select(const Thread& thread) {
  thread_ = &threads_.of(thread);
  thread_->thread = thread;
  tally_.select(thread);
  if (!has_focus_) return;
  callers_.select(thread);
  callees_.select(thread);
}

void Profiler::begin(const Batch& batch) {
  if (!is_by_source_) return;
  charge(stacks_.meter().now().cost);
  runs_ = batch.runs;
}

[[gnu::always_inline]] inline void Profiler::charge(const Cost& now) {
  if (Row* const row = thread_->running) {
    const Cost spent = now - thread_->charged;
    row->self += spent;
    if (is_by_source_) tally_.add_to_total(*row, spent);
  }
  thread_->charged = now;
}

// The trace times only branches, so the lines of a block share its time by their instructions.
void Profiler::charge_lines_up_to(std::uint64_t instructions) {
  Meter& meter = stacks_.meter();
  for (; !runs_.empty() && meter.now().cost.instructions < instructions; runs_ = runs_.subspan(1)) {
    const Run& run = runs_.front();
    const std::uint64_t before = meter.now().cost.instructions;
    const Time begin = meter.now().time;
    const std::uint64_t length = raw(std::max(begin, runs_[runs_.size() > 1].time)) - raw(begin);
    std::uint64_t ran = 0;
    for (const Rows::Part& part : rows_.parts_of(run, thread_->thread.pid)) {
      ran += part.instructions;
      thread_->running = part.row;
      const Time time{raw(begin) + (length != 0 ? length * ran / run.block->count : 0)};
      charge(meter.run_to(before + ran, time).cost);
    }
  }
}

void Profiler::enter(std::span<const Frame> stack, const Reading& now) {
  charge(now.cost);
  if (is_by_source_) return enter_from_line(stack, now);
  const Frame& frame = stack.back();
  Row* const row = frame.kind != Frame::Kind::unknown ? &rows_.of(frame, thread_->thread) : nullptr;
  if (frame.kind == Frame::Kind::revealed) tally_.reveal(*row, now);
  if (frame.kind == Frame::Kind::inlined) ++row->inlined_calls;
  tally_.enter(frame, row, rows_.starts_midway(frame) ? nullptr : row, now);
  if (has_focus_) enter_near_focus(frame, row, now);
  thread_->frames.push_back(row);
  thread_->running = row;
}

// A line's total holds the calls that it makes.
void Profiler::enter_from_line(std::span<const Frame> stack, const Reading& now) {
  const Frame& frame = stack.back();
  if (frame.kind == Frame::Kind::revealed && frame.at.offset != 0) {
    if (Row* const call = rows_.of(frame.at + ~std::uint64_t{0})) tally_.reveal(*call, now);
  }
  Row* const site = stack.size() > 1 && frame.kind != Frame::Kind::unknown
                        ? rows_.of(stack[stack.size() - 2].at)
                        : nullptr;
  Row* called = frame.kind == Frame::Kind::tail_call ? rows_.of(frame.jumped_from) : site;
  if (options_.by == ProfileOptions::By::file) called = rows_.of(frame.at);
  tally_.enter(frame, site, rows_.starts_midway(frame) ? nullptr : called, now);
}

void Profiler::enter_near_focus(const Frame& frame, Row* row, const Reading& now) {
  Row* caller = thread_->frames.empty() ? nullptr : thread_->frames.back();
  if (frame.kind == Frame::Kind::tail_call) caller = thread_->jumped;
  const bool is_call = row != nullptr && caller != nullptr;
  Row* const as_caller = is_call && row->is_focus ? &focus_[row].callers.of(*caller) : nullptr;
  Row* const as_callee = is_call && caller->is_focus ? &focus_[caller].callees.of(*row) : nullptr;
  callers_.enter(frame, as_caller, as_caller, now);
  callees_.enter(frame, as_callee, as_callee, now);
}

void Profiler::leave(const Frame& frame, Exit exit, const Reading& now) {
  charge(now.cost);
  tally_.leave(frame, exit, now);
  if (is_by_source_) return;
  if (has_focus_) {
    callers_.leave(frame, exit, now);
    callees_.leave(frame, exit, now);
  }
  std::vector<Row*>& frames = thread_->frames;
  if (exit == Exit::tail_call) thread_->jumped = frames.back();
  frames.pop_back();
  thread_->running = frames.empty() ? nullptr : frames.back();
}

void Profiler::add_call_of_focus(const Call& call, const Reading& now, bool has_ended) {
  if (options_.slowest == 0) return;
  const Reading& entered = call.entered;
  focus_[call.row].calls.add(
      {{thread_->thread, entered.time, now.time, has_ended, now.cost - entered.cost},
       call.function,
       entered.cost.instructions},
      options_.slowest);
}

Profile Profiler::finish(CallProfiler& calls) {
  stacks_.finish();
  Profile made{clock_};
  stacks_.meters().for_each([&](const Meter& meter) {
    made.all += meter.now().cost;
    made.time_in_gaps += meter.time_in_gaps();
  });

  std::vector<const Row*> rows;
  rows_.for_each([&](const Row& row) {
    if (row.total.instructions + row.self.instructions + row.calls + row.unsure_calls != 0)
      rows.push_back(&row);
  });
  std::ranges::sort(rows,
                    [](const Row* one, const Row* other) { return comes_before(*one, *other); });
  made.functions.reserve(static_cast<std::size_t>(std::ranges::count(rows, true, &Row::is_focus)));
  for (const Row* row : rows) {
    made.rows.push_back(*row);
    if (!row->is_focus) continue;
    const Focus& focus = focus_[row];
    FunctionProfile& function = made.functions.emplace_back(
        FunctionProfile{*row, focus.callers.sorted(), focus.callees.sorted()});
    const std::vector<ChosenCall> slowest = focus.calls.slowest();
    function.slowest.reserve(slowest.size());
    for (const ChosenCall& call : slowest) calls.want(call, function.slowest.emplace_back());
    if (const auto median = focus.calls.median()) calls.want(*median, function.median.emplace());
  }
  return made;
}

}  // namespace ptsb::profiles

ptsb::Profile ptsb::profile(const Recording& recording, const Symbols& symbols,
                            const ProfileOptions& options) {
  FlowOptions selection = options.flow;
  selection.counts_only = false;
  selection.for_call_stacks = true;
  const auto decode = [&](Flow& flow, auto& client, const auto& is_done) {
    for (const Item* item = nullptr; !is_done() && (item = flow.next()) != nullptr;) {
      client.add(*item);
      if (options.observe) options.observe(*item, flow);
    }
  };
  const TraceClock clock = trace_clock(recording);
  profiles::CallProfiler calls(symbols, options, clock);
  Profile made;
  {
    Flow flow(recording, selection);
    profiles::Profiler profiler(symbols, options, clock);
    decode(flow, profiler, [] { return false; });
    made = profiler.finish(calls);
    if (options.finished) options.finished(flow);
  }
  if (calls.is_done()) return made;
  Flow again(recording, selection);
  decode(again, calls, [&] { return calls.is_done(); });
  calls.finish();
  return made;
}
