#include "place/evidence.hpp"

#include <algorithm>

namespace ptsb::flow {
namespace {

bool continues_user_code(const Setting& setting) {
  return setting.segment.entry == Segment::Entry::flows_on && setting.previous != nullptr &&
         !setting.previous->kernel;
}

// Null if the path does not know where the thread was just before, as when it has since run on
// another CPU.
const ThreadStop* last_stop(const Setting& setting, const Path& path, const Candidate& candidate) {
  const ThreadStop* stop = setting.segment.after_loss ? nullptr : path.stop_of(candidate.thread);
  if (stop == nullptr || stop->code.program == nullptr || candidate.may_lack_records)
    return nullptr;
  const bool stayed =
      setting.timeline.lacks_switches
          ? continues_user_code(setting) || setting.elsewhere_until <= stop->tick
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

// Every context switch goes through __switch_to. Between relatives, or with a CPU traced whole, the
// trace runs on through it. Otherwise tracing stops before it and starts again after it.
Cost switch_to(const Setting& setting, const Path& path, const Candidate& candidate,
               const Trial& trial) {
  const Segment& segment = setting.segment;
  const Segment* previous = setting.previous;
  if (previous == nullptr || path.slice == nullptr || candidate.slice == nullptr ||
      candidate.slice < path.slice || segment.after_loss || path.hides_switches) {
    return 0;
  }
  const bool only_user_code_between = segment.kernel && previous->kernel &&
                                      previous->exit == Segment::Exit::leaves &&
                                      setting.config.filters.empty();
  // A stop that is not for a switch is the buffer's interrupt, unless the recording was paused.
  const Anchor* stop = setting.stop_before;
  const bool restarts =
      stop != nullptr && (!setting.timeline.per_task ||
                          (!setting.timeline.lacks_switches && stop->tick < path.slice->user_end));
  if (segment.entry != Segment::Entry::flows_on && !only_user_code_between && !restarts) return 0;
  const Cost broken = restarts ? cost::unusual : cost::impossible;
  if (setting.timeline.lacks_switches) {
    const bool changes = candidate.thread != path.thread;
    const bool by_exec = changes && previous->kernel && candidate.thread != nullptr &&
                         path.thread != nullptr && path.thread->exited == candidate.thread->born;
    return changes && !trial.switches && !by_exec ? broken : 0;
  }
  if (!previous->kernel && candidate.slice != path.slice) {
    // The path may have taken the earlier of two twins.
    const bool is_twin = !setting.config.traces_kernel && candidate.thread == path.thread &&
                         path.thread != nullptr && stayed_on_cpu(*path.slice, *candidate.slice);
    return is_twin ? 0 : cost::impossible;
  }
  std::size_t switches = 0;
  for (const Slice* slice = candidate.slice; slice != path.slice && switches < 2; --slice) {
    if (!slice->by_exec) ++switches;
  }
  return switches != (trial.switches ? 1U : 0U) ? broken : 0;
}

// The kernel stops the trace and writes the record in one go. Only kernel trace shows that moment:
// often the thread has run no user code. With CPUs traced whole, the record can also come from
// inside __switch_to, where it names either thread.
Cost aux_record(const Setting& setting, const Candidate& candidate, const Trial& trial) {
  const Anchor* stop = setting.stop_after;
  if (stop == nullptr || stop->thread == nullptr || stop->thread == candidate.thread) return 0;
  const bool is_switching =
      !setting.timeline.per_task && candidate.slice != nullptr &&
      (stop->tick >= candidate.slice->user_end || stop->tick <= candidate.slice->user_begin);
  return trial.hides_switches || trial.later_switch || is_switching ? 0 : cost::impossible;
}

// fork and clone return twice, to the instruction after the system call. No signal handler is
// there.
bool is_child_start(const Path& path, const Candidate& candidate, const Trial& trial,
                    Address begin) {
  const ThreadLife& thread = *candidate.thread;
  const bool has_run = candidate.slice->position != 0 || path.stop_of(&thread) != nullptr ||
                       (!thread.sightings.empty() && thread.sightings[0].tick < candidate.earliest);
  if (thread.parent == nullptr || has_run || candidate.program->began().tick > thread.born) {
    return false;
  }
  const ThreadStop* parent = path.stop_of(thread.parent);
  return trial.begins_after_system_call ||
         (parent != nullptr && parent->departure.address == begin);
}

// Threads share their signal handlers, and one can stop right at the start of a handler.
bool is_known_handler(const Path& path, Address begin) {
  return std::any_of(path.stops.begin(), path.stops.end(), [&](const ThreadStop& stop) {
    return stop.handler == begin && stop.departure.address == begin;
  });
}

// The kernel returns to where it was entered, but for signal handlers, sigreturn and exec.
void judge_start(const Setting& setting, const Path& path, const Candidate& candidate,
                 const Trial& trial, Objection& objection) {
  const ThreadStop* stop = last_stop(setting, path, candidate);
  if (stop != nullptr && stop->code.program != candidate.program) {
    if (stop->code.program->began().tick > candidate.program->began().tick) {
      return objection.add(Rule::version_order, cost::impossible);
    }
    if (!stop->departure.may_be_system_call) objection.add(Rule::system_call, cost::impossible);
    return objection.add(Rule::resumption, cost::unknown_start);
  }
  // Outside the address filters a thread can go anywhere.
  if (continues_user_code(setting) || !setting.segment.begin || !setting.config.filters.empty() ||
      candidate.may_lack_records) {
    return;
  }
  const Address begin = *setting.segment.begin;
  if (const ThreadStop* seen = path.stop_of(candidate.thread); seen != nullptr) {
    const bool returns =
        seen->departure.may_be_sigreturn &&
        (seen->signalled[0].resumes_at(begin) || seen->signalled[1].resumes_at(begin));
    if (seen->code.program == nullptr || seen->departure.resumes_at(begin) || returns) return;
  }
  if (is_child_start(path, candidate, trial, begin)) {
    if (objection.cost < cost::unknown_start) objection.rule = Rule::child_start;
    return;
  }
  const bool takes_signal = stop != nullptr && stop->departure.address &&
                            !stop->departure.may_be_sigreturn && !is_known_handler(path, begin);
  objection.add(Rule::resumption, takes_signal ? cost::unusual : cost::unknown_start);
}

// A coroutine or a longjmp can return anywhere, so this counts only if another thread fits better.
Cost callers(const Setting& setting, const Path& path, const Candidate& candidate,
             const Trial& trial) {
  const ThreadStop* stop = last_stop(setting, path, candidate);
  const std::optional<Address> begin = setting.segment.begin;
  if (stop == nullptr || !begin || !stop->departure.resumes_at(*begin) ||
      !trial.calls.contradicts(stop->callers)) {
    return 0;
  }
  const bool is_anothers = std::ranges::any_of(path.stops, [&](const ThreadStop& other) {
    return other.departure.resumes_at(*begin) && !trial.calls.contradicts(other.callers) &&
           trial.calls.agreed_with(other.callers) > trial.calls.agreed_with(stop->callers);
  });
  return is_anothers ? cost::unusual : 0;
}

// A program that unmaps code while a thread is running it would crash.
Cost running_code(const Setting& setting, const Path& path, const Candidate& candidate,
                  const Trial& trial) {
  const ThreadStop* stop = last_stop(setting, path, candidate);
  if (stop == nullptr || stop->code.program != candidate.program || stop->code == trial.code ||
      trial.reliance.replaced == ByLayer<std::uint32_t>{}) {
    return 0;
  }
  const std::optional<Address> next = stop->departure.address, block = stop->departure.block;
  if (!next || !block || setting.segment.begin.value_or(*next) != *next) return 0;
  const model::Mapping* old = stop->code.mapping_at(*next);
  const model::Mapping* now = trial.code.mapping_at(*next);
  const bool replaced = old != nullptr && now != nullptr && old == stop->code.mapping_at(*block) &&
                        !model::same_code(*old->origin, *now->origin);
  return replaced ? cost::unusual : 0;
}

// Other code may decode too, so code that fits proves nothing by itself.
Cost code(const Segment& segment, const Candidate& candidate, const Trial& trial) {
  if (!trial.misfits && !trial.unmapped && !trial.lacks_code) return 0;
  if (segment.kernel) return trial.misfits ? cost::misfit : cost::missing_code;
  if (candidate.thread == nullptr || candidate.may_lack_records) return cost::missing_code;
  // A JIT compiler logs its code before it runs.
  const bool not_loaded_yet =
      trial.lacking_load && candidate.program->jit[candidate.versions[jit_layer].newest].space.find(
                                *trial.lacking_load) != nullptr;
  const bool unmapped = trial.unmapped && candidate.has_known_mappings();
  return trial.misfits || unmapped || not_loaded_yet ? cost::misfit : cost::missing_code;
}

}  // namespace

VersionRanges versions_left(const Setting& setting, const Path& path, const Candidate& candidate,
                            Objection& objection) {
  VersionRanges left = candidate.versions;
  const auto narrow = [&](Layer layer, VersionRange to, Rule rule) {
    VersionRange& range = left[layer];
    if (to.oldest > range.newest || to.newest < range.oldest) {
      return objection.add(rule, cost::impossible);
    }
    range = {std::max(range.oldest, to.oldest), std::min(range.newest, to.newest)};
  };
  const auto keep_order = [&](Layer layer) {
    narrow(layer, {path.oldest[layer], ~0U}, Rule::version_order);
  };
  if (setting.segment.kernel) {
    keep_order(kernel_layer);
    return left;
  }
  if (candidate.program == nullptr) return left;
  if (path.program == candidate.program) {
    keep_order(mapped_layer);
    keep_order(jit_layer);
  }
  // mmap and mprotect are system calls.
  const ThreadStop* stop = last_stop(setting, path, candidate);
  if (stop != nullptr && stop->code.program == candidate.program &&
      !stop->departure.may_be_system_call) {
    const std::uint32_t newest = candidate.program->mapped.before_own_replacement(
        {stop->code.versions[mapped_layer], left[mapped_layer].newest},
        candidate.thread->thread.serial);
    narrow(mapped_layer, {0, newest}, Rule::system_call);
  }
  return left;
}

void judge(const Setting& setting, const Path& path, const Candidate& candidate, const Trial& trial,
           Objection& objection) {
  objection.add(Rule::switch_order, switch_order(path, candidate));
  objection.add(Rule::switch_to, switch_to(setting, path, candidate, trial));
  objection.add(Rule::aux_record, aux_record(setting, candidate, trial));
  objection.add(Rule::code, code(setting.segment, candidate, trial));
  if (setting.segment.kernel || candidate.thread == nullptr) return;
  judge_start(setting, path, candidate, trial, objection);
  objection.add(Rule::callers, callers(setting, path, candidate, trial));
  objection.add(Rule::running_code, running_code(setting, path, candidate, trial));
}

}  // namespace ptsb::flow
