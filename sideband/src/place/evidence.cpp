#include "place/evidence.hpp"

#include <algorithm>

namespace ptsb::flow {
namespace {

bool continues_user_code(const SegmentContext& context) {
  return context.segment.start_kind == Segment::Start::continues && context.previous != nullptr &&
         !context.previous->kernel;
}

// Where the candidate's thread stopped just before this segment. Null if the path cannot know that,
// as when the thread has since run on another CPU.
const ThreadStop* last_stop(const SegmentContext& context, const Path& path,
                            const Candidate& candidate) {
  const ThreadStop* stop = context.segment.after_loss ? nullptr : path.stop_of(candidate.thread);
  if (stop == nullptr || stop->code.program == nullptr || candidate.may_lack_records)
    return nullptr;
  const bool stayed =
      context.timeline.lacks_switches
          ? continues_user_code(context) || context.other_cpus_traced_until <= stop->tick
          : stop->slice <= candidate.slice && stayed_on_cpu(*stop->slice, *candidate.slice);
  return stayed ? stop : nullptr;
}

// A buffer's records are written in the order in which things happen on its CPU.
Cost switch_order(const Path& path, const Candidate& candidate) {
  if (path.slice == nullptr || candidate.slice == nullptr) return 0;
  if (candidate.slice < path.slice) return cost::impossible;
  return candidate.slice == path.slice && candidate.thread != path.thread ? cost::unrecorded_switch
                                                                          : 0;
}

// Every context switch goes through __switch_to. The trace runs on through it if it is CPU-wide, or
// if both tasks inherited the same event. Otherwise tracing stops before it and starts again after
// it.
Cost switch_to(const SegmentContext& context, const Path& path, const Candidate& candidate,
               const TrialWalk& trial) {
  const Segment& segment = context.segment;
  const Segment* previous = context.previous;
  if (previous == nullptr || path.slice == nullptr || candidate.slice == nullptr ||
      candidate.slice < path.slice || segment.after_loss || path.hides_switches) {
    return 0;
  }
  // A caller's switch by offset may come anywhere.
  if (context.timeline.is_callers_own && !context.timeline.timed &&
      !context.timeline.lacks_switches)
    return 0;
  const bool only_user_code_between = segment.kernel && previous->kernel &&
                                      previous->end_kind == Segment::End::disabled &&
                                      context.config.filters.empty();
  // If no switch stopped the trace, the buffer's interrupt did, and the thread stays the same. That
  // is only likely, since the recording may have been paused.
  const Anchor* stop = context.stop_before;
  const bool restarts =
      stop != nullptr && (!context.timeline.per_task ||
                          (!context.timeline.lacks_switches && stop->tick < path.slice->user_end));
  if (segment.start_kind != Segment::Start::continues && !only_user_code_between && !restarts)
    return 0;
  const Cost broken = restarts ? cost::unlikely : cost::impossible;
  if (context.timeline.lacks_switches) {
    const bool changes = candidate.thread != path.thread;
    const bool by_exec = changes && previous->kernel && candidate.thread != nullptr &&
                         path.thread != nullptr && path.thread->exited == candidate.thread->born;
    return changes && !trial.switches && !by_exec ? broken : 0;
  }
  if (!previous->kernel && candidate.slice != path.slice) {
    // The path may have taken the earlier of two equivalent slices.
    const bool is_equivalent = !context.config.traces_kernel && candidate.thread == path.thread &&
                               path.thread != nullptr &&
                               stayed_on_cpu(*path.slice, *candidate.slice);
    return is_equivalent ? 0 : cost::impossible;
  }
  std::size_t switches = 0;
  for (const Slice* slice = candidate.slice; slice != path.slice && switches < 2; --slice) {
    if (!slice->by_exec) ++switches;
  }
  return switches != (trial.switches ? 1U : 0U) ? broken : 0;
}

// The kernel stops the trace and writes the AUX record in one go, so the record names the thread of
// the last segment. That holds only for kernel trace, since the thread may have run no user code.
// In a CPU-wide trace the record can also come from inside __switch_to, where it names either
// thread.
Cost aux_record(const SegmentContext& context, const Candidate& candidate, const TrialWalk& trial) {
  const Anchor* stop = context.stop_after;
  if (stop == nullptr || stop->thread == nullptr || stop->thread == candidate.thread) return 0;
  const bool is_switching =
      !context.timeline.per_task && candidate.slice != nullptr &&
      (stop->tick >= candidate.slice->user_end || stop->tick <= candidate.slice->user_begin);
  return trial.hides_switches || trial.later_switch || is_switching ? 0 : cost::impossible;
}

// Whether this is a new thread's first user code. fork and clone return twice, both times to the
// instruction after the system call, and no signal handler starts there.
bool is_child_start(const Path& path, const Candidate& candidate, const TrialWalk& trial,
                    Address begin) {
  const ThreadLife& thread = *candidate.thread;
  const bool has_run =
      candidate.slice->position != 0 || path.stop_of(&thread) != nullptr ||
      (!thread.seen_on_cpu.empty() && thread.seen_on_cpu[0].tick < candidate.earliest);
  if (thread.parent == nullptr || has_run || candidate.program->began().tick > thread.born) {
    return false;
  }
  const ThreadStop* parent = path.stop_of(thread.parent);
  return trial.begins_after_system_call || (parent != nullptr && parent->resume.address == begin);
}

// Whether a thread has stopped right at the start of a signal handler at `begin`. Threads share
// their handlers, so another may start there too.
bool is_known_handler(const Path& path, Address begin) {
  return std::any_of(path.stops.begin(), path.stops.end(), [&](const ThreadStop& stop) {
    return stop.handler == begin && stop.resume.address == begin;
  });
}

// The kernel returns to where it was entered, except for signal handlers, sigreturn and exec.
void apply_start_rules(const SegmentContext& context, const Path& path, const Candidate& candidate,
                       const TrialWalk& trial, Penalty& penalty) {
  const ThreadStop* stop = last_stop(context, path, candidate);
  if (stop != nullptr && stop->code.program != candidate.program) {
    if (stop->code.program->began().tick > candidate.program->began().tick) {
      return penalty.add(Rule::version_order, cost::impossible);
    }
    if (!stop->resume.may_be_system_call) penalty.add(Rule::system_call, cost::impossible);
    return penalty.add(Rule::resumption, cost::unknown_start);
  }
  // Outside the address filters a thread can go anywhere.
  if (continues_user_code(context) || !context.segment.begin || !context.config.filters.empty() ||
      candidate.may_lack_records) {
    return;
  }
  const Address begin = *context.segment.begin;
  if (const ThreadStop* seen = path.stop_of(candidate.thread); seen != nullptr) {
    const bool returns =
        seen->resume.may_be_sigreturn &&
        (seen->signal_returns[0].resumes_at(begin) || seen->signal_returns[1].resumes_at(begin));
    if (seen->code.program == nullptr || seen->resume.resumes_at(begin) || returns) return;
  }
  if (is_child_start(path, candidate, trial, begin)) {
    if (penalty.cost < cost::unknown_start) penalty.rule = Rule::child_start;
    return;
  }
  const bool takes_signal = stop != nullptr && stop->resume.address &&
                            !stop->resume.may_be_sigreturn && !is_known_handler(path, begin);
  penalty.add(Rule::resumption, takes_signal ? cost::unlikely : cost::unknown_start);
}

// A thread returns to its own callers. A coroutine or a longjmp can return anywhere, so this costs
// only if another thread's callers fit better.
Cost callers(const SegmentContext& context, const Path& path, const Candidate& candidate,
             const TrialWalk& trial) {
  const ThreadStop* stop = last_stop(context, path, candidate);
  const std::optional<Address> begin = context.segment.begin;
  if (stop == nullptr || !begin || !stop->resume.resumes_at(*begin) ||
      !trial.calls.contradicts(stop->callers)) {
    return 0;
  }
  const bool is_anothers = std::ranges::any_of(path.stops, [&](const ThreadStop& other) {
    return other.resume.resumes_at(*begin) && !trial.calls.contradicts(other.callers) &&
           trial.calls.agreed_with(other.callers) > trial.calls.agreed_with(stop->callers);
  });
  return is_anothers ? cost::unlikely : 0;
}

// A program that unmaps code while a thread is running it would crash.
Cost running_code(const SegmentContext& context, const Path& path, const Candidate& candidate,
                  const TrialWalk& trial) {
  const ThreadStop* stop = last_stop(context, path, candidate);
  if (stop == nullptr || stop->code.program != candidate.program || stop->code == trial.code ||
      trial.dependence.replaced == ByLayer<std::uint32_t>{}) {
    return 0;
  }
  const std::optional<Address> next = stop->resume.address, block = stop->resume.block;
  if (!next || !block || context.segment.begin.value_or(*next) != *next) return 0;
  const model::Mapping* old = stop->code.mapping_at(*next);
  const model::Mapping* now = trial.code.mapping_at(*next);
  // A caller maps code again each time that it is patched.
  const bool replaced = old != nullptr && now != nullptr && !now->origin->is_callers_own &&
                        old == stop->code.mapping_at(*block) &&
                        !model::same_code(*old->origin, *now->origin);
  return replaced ? cost::unlikely : 0;
}

// Code that contradicts the trace is ruled out. Code that fits proves nothing, since other code may
// fit too.
Cost code(const Segment& segment, const Candidate& candidate, const TrialWalk& trial) {
  if (!trial.mismatched && !trial.unmapped && !trial.lacks_code) return 0;
  if (segment.kernel) return trial.mismatched ? cost::mismatch : cost::missing_code;
  if (candidate.thread == nullptr || candidate.may_lack_records) return cost::missing_code;
  // A JIT compiler logs its code before it runs.
  const bool not_loaded_yet =
      trial.missing_jit_address &&
      candidate.program->jit[candidate.versions[jit_layer].newest].space.find(
          *trial.missing_jit_address) != nullptr;
  const bool unmapped = trial.unmapped && candidate.has_known_mappings();
  return trial.mismatched || unmapped || not_loaded_yet ? cost::mismatch : cost::missing_code;
}

}  // namespace

VersionRanges versions_left(const SegmentContext& context, const Path& path,
                            const Candidate& candidate, Penalty& penalty) {
  VersionRanges left = candidate.versions;
  const auto narrow = [&](Layer layer, VersionRange to, Rule rule) {
    VersionRange& range = left[layer];
    if (to.oldest > range.newest || to.newest < range.oldest) {
      return penalty.add(rule, cost::impossible);
    }
    range = {std::max(range.oldest, to.oldest), std::min(range.newest, to.newest)};
  };
  const auto keep_order = [&](Layer layer) {
    narrow(layer, {path.oldest[layer], ~0U}, Rule::version_order);
  };
  if (context.segment.kernel) {
    keep_order(kernel_layer);
    return left;
  }
  if (candidate.program == nullptr) return left;
  if (path.program == candidate.program) {
    keep_order(mapped_layer);
    keep_order(jit_layer);
  }
  // mmap and mprotect are system calls.
  const ThreadStop* stop = last_stop(context, path, candidate);
  if (stop != nullptr && stop->code.program == candidate.program &&
      !stop->resume.may_be_system_call) {
    const std::uint32_t newest = candidate.program->mapped.before_own_replacement(
        {stop->code.versions[mapped_layer], left[mapped_layer].newest},
        candidate.thread->thread.serial);
    narrow(mapped_layer, {0, newest}, Rule::system_call);
  }
  return left;
}

void apply_rules(const SegmentContext& context, const Path& path, const Candidate& candidate,
                 const TrialWalk& trial, Penalty& penalty) {
  penalty.add(Rule::switch_order, switch_order(path, candidate));
  penalty.add(Rule::switch_to, switch_to(context, path, candidate, trial));
  penalty.add(Rule::aux_record, aux_record(context, candidate, trial));
  penalty.add(Rule::code, code(context.segment, candidate, trial));
  if (context.segment.kernel || candidate.thread == nullptr) return;
  apply_start_rules(context, path, candidate, trial, penalty);
  penalty.add(Rule::callers, callers(context, path, candidate, trial));
  penalty.add(Rule::running_code, running_code(context, path, candidate, trial));
}

}  // namespace ptsb::flow
