#include "place/candidates.hpp"

#include <algorithm>

#include "code/kallsyms.hpp"
#include "timeline/prefetch.hpp"

namespace ptsb::flow {
namespace {

constexpr std::size_t most_candidates = 1024;
// The limit without switch records, where each live thread needs its own state in the search.
constexpr std::size_t most_live_threads = 96;
// A CPU-wide trace shows a task running on in the kernel after its EXIT record.
constexpr std::uint64_t longest_exit_ns = 1'000'000'000;

// Erases the candidates that meet the test, unless all do.
void drop_if(std::vector<Candidate>& all, const auto& test) {
  if (!std::all_of(all.begin(), all.end(), test)) std::erase_if(all, test);
}

// With thousands of threads that take short turns, each is out of the cache when its turn comes.
[[gnu::always_inline]] inline void prefetch_after(const Schedule& schedule, std::size_t slice) {
  constexpr std::size_t threads_ahead = 3, slices_ahead = 10;
  if (slice + slices_ahead >= schedule.slices.size()) return;
  prefetch(&schedule.slices[slice + slices_ahead]);
  if (const ThreadLife* thread = schedule.slices[slice + threads_ahead].thread) prefetch(thread);
}

}  // namespace

bool stayed_on_cpu(const Slice& earlier, const Slice& later) {
  constexpr std::uint32_t most_compared = 64;
  if (&earlier == &later) return true;
  if (later.position - earlier.position > most_compared) return false;
  const auto between =
      std::span(later.thread->slices).subspan(earlier.position, later.position - earlier.position);
  return std::all_of(between.begin(), between.end(),
                     [&](const Slice* slice) { return slice->schedule == later.schedule; });
}

std::optional<Address> CandidateFinder::switch_address() {
  if (!switch_address_) {
    switch_address_ =
        timeline_.kernel_image ? code_.kernel_symbols().address_of("__switch_to") : std::nullopt;
  }
  return *switch_address_;
}

void CandidateFinder::select(const BufferTrace& trace, const Stretch& stretch) {
  trace_ = &trace;
  stretch_ = &stretch;
  found_for_kernel_.reset();
}

const Candidates& CandidateFinder::find(const Segment& segment) {
  const Interval when =
      interval_of(timeline_, config_, *trace_, *stretch_, segment.offset,
                  std::min(stretch_->end, segment.end_offset + 1), segment.earliest,
                  segment.latest_begin, segment.latest_end, &hint_);
  // If flow runs on into the next segment, a caller's switch before the next timestamp is suspect.
  const bool runs_on = timeline_.is_callers_own && segment.end_kind == Segment::End::at_address &&
                       segment.latest_end != end_of_time;
  const Tick timestamp{timeline_.timed ? raw(runs_on ? segment.latest_end : segment.last_timestamp)
                                       : 0};
  const Tick earliest_end =
      timestamp <= when.latest_end ? std::max(timestamp, when.earliest) : when.earliest;
  if (found_for_kernel_ == segment.kernel && when == found_.when &&
      earliest_end == found_.earliest_end)
    return found_;
  found_.earliest_end = earliest_end;
  found_for_kernel_ = segment.kernel;
  found_.when = when;
  found_.all.clear();
  found_.common = {};
  found_.spans_switch = found_.spans_exec = false;
  timeline_.lacks_switches ? find_live_threads(segment) : find_slices(segment);
  if (found_.all.empty()) add(nullptr, nullptr, segment.kernel);
  if (found_.common.rule == Rule::time && !is_narrowed_by_time(segment))
    found_.common.rule = Rule::aux_record;
  if (found_.all.size() > 1) drop_unlikely(segment);
  if (found_.all.size() > (timeline_.lacks_switches ? most_live_threads : most_candidates))
    found_.common.put_in_doubt(Doubt::thread, Rule::too_many);
  if (found_.common.rule == Rule::too_many) found_.all.resize(1);
  if (found_.all.size() > 2 && !segment.kernel && !config_.traces_kernel &&
      !timeline_.lacks_switches)
    find_equivalent_slices();

  const Candidate& first = found_.all[0];
  const CodeView code{first.program, &timeline_.kernel};
  const auto replaces = [&](Layer layer) {
    return code.history(layer) != nullptr &&
           code.history(layer)->replaces_code(first.versions[layer]);
  };
  const bool has_versions = segment.kernel ? replaces(kernel_layer)
                                           : replaces(mapped_layer) || replaces(jit_layer) ||
                                                 (first.program != nullptr &&
                                                  first.program->unordered_from < when.latest_end);
  found_.needs_search = found_.all.size() > 1 || found_.spans_switch || has_versions;
  return found_;
}

void CandidateFinder::find_slices(const Segment& segment) {
  const Interval& when = found_.when;
  const Schedule& schedule = trace_->schedule();
  const bool kernel = segment.kernel;
  const bool is_cpu = schedule.buffer.cpu != no_cpu;
  if (!is_cpu) found_.common.rule = Rule::own_buffer;
  std::span<const Slice> near =
      slices_during(schedule, when.earliest, kernel ? when.latest_end : when.latest_begin, &hint_);
  prefetch_after(schedule, hint_.slice);
  if (near.size() > 4 * most_candidates) {
    near = near.first(1);
    found_.common.put_in_doubt(Doubt::thread, Rule::too_many);
  }

  // An AUX record after a switch-out usually means that the trace stopped, but the buffer's
  // interrupt can write one there too. If walking will show __switch_to, the record need not end
  // the slice.
  const bool sees_switches = kernel && is_cpu && switch_address();
  const auto begin = [&](const Slice& s) { return kernel ? s.earliest : s.user_begin; };
  const auto end = [&](const Slice& s) {
    return !kernel ? s.user_end : sees_switches ? s.latest : std::min(s.latest, s.stopped);
  };
  for (const Slice& slice : near) {
    if (!kernel || &slice == near.data()) continue;
    const bool spans = begin(slice) < when.latest_end && end((&slice)[-1]) > when.earliest;
    found_.spans_switch = found_.spans_switch || spans;
    found_.spans_exec = found_.spans_exec || (spans && slice.by_exec);
  }
  // perf enables the trace a moment before it enables the switch records.
  if (sees_switches && when.earliest < schedule.first_switch) found_.spans_switch = true;

  const auto collect = [&](const auto& overlaps) {
    for (const Slice& slice : near) {
      if (overlaps(slice)) add(&slice, slice.thread, kernel);
    }
    return !found_.all.empty();
  };
  // User code never runs through a switch, so all of it lies in one slice.
  const Tick until = kernel ? when.earliest : found_.earliest_end;
  if (collect([&](auto& s) { return end(s) > until && begin(s) < when.latest_begin; })) return;
  if (collect([&](auto& s) { return end(s) >= when.earliest && begin(s) <= when.latest_begin; })) {
    // Unlike the kernel, a caller can claim a switch at a time when user code was running.
    if (timeline_.is_callers_own && !kernel && found_.all.back().slice->user_end < until) {
      found_.common.put_in_doubt(Doubt::thread, Rule::contradiction);
    }
    return;
  }
  // The segment falls between two slices, where nothing should run. So the clocks disagree.
  const bool between = !near.empty() && when.earliest > begin(schedule.slices.front()) &&
                       when.latest_begin < end(schedule.slices.back());
  if (between && collect([](auto&) { return true; })) {
    found_.common.put_in_doubt(Doubt::thread, Rule::contradiction);
  }
}

// Whether timestamps were needed: the AUX records alone would allow another traced thread.
bool CandidateFinder::is_narrowed_by_time(const Segment& segment) const {
  if (!explains_) return true;
  const Interval rough =
      interval_of(timeline_, config_, *trace_, *stretch_, segment.offset, segment.offset);
  const auto slices = slices_during(trace_->schedule(), rough.earliest, rough.latest_begin);
  return std::any_of(slices.begin(), slices.end(), [&](const Slice& slice) {
    return timeline_.expects_trace(slice) && slice.user_end > rough.earliest &&
           slice.user_begin < rough.latest_begin && slice.thread != found_.all[0].thread;
  });
}

// Without switch records, every thread that was alive at the time is a candidate.
void CandidateFinder::find_live_threads(const Segment& segment) {
  const Interval& when = found_.when;
  const bool traces_unnamed_tasks = !timeline_.per_task && !timeline_.is_callers_own;
  const auto end_of = [&](const ThreadLife& thread, bool kernel) {
    return kernel && traces_unnamed_tasks ? saturated_sum(thread.exited, longest_exit_ns)
                                          : thread.exited;
  };
  if (by_birth_.empty()) {
    for (const ThreadLife& thread : timeline_.threads) by_birth_.push_back(&thread);
    std::ranges::stable_sort(by_birth_, {}, &ThreadLife::born);
  }
  if (when.earliest < std::exchange(live_from_, when.earliest)) {
    live_.clear();
    unborn_ = 0;
  }
  for (; unborn_ != by_birth_.size() && by_birth_[unborn_]->born <= when.latest_begin; ++unborn_) {
    live_.push_back(by_birth_[unborn_]);
  }
  std::erase_if(live_,
                [&](const ThreadLife* thread) { return end_of(*thread, true) < when.earliest; });

  // Per-task tracing runs on only through switches between tasks that inherited the same event. So
  // the thread is related to the one in the next AUX record.
  const auto anchors = anchors_after(*trace_, *stretch_, segment.offset);
  const ThreadLife* last = timeline_.per_task && timeline_.lost.empty() && !anchors.empty()
                               ? anchors[0].thread
                               : nullptr;
  const Schedule& schedule = trace_->schedule();
  const auto is_possible = [&](const ThreadLife& thread) {
    if (thread.thread.tid == Tid{0}) {
      return !thread.seen_on_cpu.empty() && thread.seen_on_cpu[0].schedule == &schedule;
    }
    return last == nullptr || thread.ancestor == last->ancestor ||
           !last->process->mappings_recorded || !thread.process->mappings_recorded;
  };
  found_.common.rule = Rule::only_thread;
  for (const ThreadLife* thread : live_) {
    if (thread->born > when.latest_begin || end_of(*thread, segment.kernel) < when.earliest)
      continue;
    if (is_possible(*thread)) {
      add(schedule.slices.data(), thread, segment.kernel);
    } else if (thread->traced) {
      found_.common.rule = Rule::aux_record;
    }
  }
  // A task that never leaves the kernel may appear in no record, so add a candidate with no thread.
  if (segment.kernel && traces_unnamed_tasks) add(schedule.slices.data(), nullptr, true);
  if (segment.kernel && timeline_.losses.overlaps(Tick{0}, when.latest_end)) {
    found_.common.put_in_doubt(Doubt::sideband_lost, Rule::lost_records);
  }
  if (segment.kernel && found_.all.size() > 1) {
    found_.spans_switch = true;
    found_.spans_exec = std::any_of(found_.all.begin(), found_.all.end(), [&](const Candidate& c) {
      return c.thread != nullptr && c.thread->born >= when.earliest &&
             c.program->began().author == c.thread->thread.serial &&
             c.program->began().tick == c.thread->born;
    });
  }
}

// The tick at which the thread was last seen on another CPU before it came to this one. Without
// switch records, only this keeps its trace on several CPUs in order.
Tick CandidateFinder::arrival_on_cpu(const ThreadLife& thread) const {
  constexpr std::size_t most_compared = 1024;
  const auto& seen = thread.seen_on_cpu;
  // The AUX record before the segment does not show that the thread stayed.
  const Tick earliest = found_.when.earliest;
  const auto& anchors = trace_->schedule().anchors;
  const auto anchor = std::ranges::lower_bound(anchors, earliest, {}, &Anchor::tick);
  const bool follows_stop = anchor != anchors.end() && anchor->tick == earliest && anchor->stops;
  auto next = std::partition_point(seen.begin(), seen.end(), [&](auto& one) {
    return one.tick < earliest || (follows_stop && one.tick == earliest);
  });
  Tick elsewhere{};
  for (std::size_t compared = 0;
       compared < most_compared && next != seen.end() && next->tick <= found_.when.latest_begin;
       ++compared, ++next) {
    if (next->schedule == &trace_->schedule()) return elsewhere;
    elsewhere = next->tick;
  }
  return {};
}

void CandidateFinder::add(const Slice* slice, const ThreadLife* thread, bool kernel) {
  const Interval& when = found_.when;
  const auto add_one = [&]() -> Candidate& {
    Candidate& candidate = found_.all.emplace_back();
    candidate.slice = slice;
    candidate.thread = thread;
    candidate.earliest = when.earliest;
    candidate.versions[kernel_layer] = timeline_.kernel.during(when, 0);
    return candidate;
  };
  if (thread == nullptr) return void(add_one());

  const Tick last = kernel ? slice->latest : std::min(slice->user_end, thread->exited);
  const Tick earliest =
      std::max({when.earliest, kernel ? slice->begin : slice->user_begin, thread->born});
  const Interval within{earliest, std::max(earliest, std::min(when.latest_begin, last)),
                        std::max(earliest, std::min(when.latest_end, last))};
  const ProcessLife& process = *thread->process;
  const std::uint32_t serial = thread->thread.serial;
  const Tick latest = std::min(when.latest_end, slice->latest);
  const std::size_t first = process.program_at(earliest);
  for (std::size_t index = first; index < process.programs.size(); ++index) {
    const Program& program = *process.programs[index];
    // A later program counts only if this thread made the exec, which ends all other threads.
    // Kernel code is the same under any program.
    const ChangeTiming& exec = program.began();
    if (index != first && (kernel || exec.author != serial || exec.tick > within.latest_begin))
      break;
    if (found_.all.size() > most_candidates) break;
    Candidate& candidate = add_one();
    candidate.program = &program;
    candidate.earliest = std::max(earliest, exec.tick);
    candidate.versions[mapped_layer] = program.mapped.during(within, serial);
    candidate.versions[jit_layer] = program.jit.during(within, serial);
    candidate.may_be_unordered = program.unordered_from < when.latest_end;
    candidate.may_lack_records = latest > slice->doubtful_from ||
                                 (!kernel && (timeline_.losses.overlaps(program.loaded, latest) ||
                                              process.losses.overlaps(program.loaded, latest)));
    // If one candidate's records may be lost, it proves nothing that another fits better.
    if (candidate.may_lack_records)
      found_.common.put_in_doubt(Doubt::sideband_lost, Rule::lost_records);
  }
}

void CandidateFinder::drop_unlikely(const Segment& segment) {
  std::vector<Candidate>& all = found_.all;
  // A lost record may have been the one that showed a thread to be traced.
  if (timeline_.per_task && timeline_.lost.empty()) {
    drop_if(all, [&](const Candidate& c) {
      if (c.thread == nullptr) return false;
      return timeline_.lacks_switches ? !c.thread->traced : !timeline_.expects_trace(*c.slice);
    });
  }
  if (segment.kernel) return;
  drop_if(all, [](const Candidate& c) {
    return c.has_known_mappings() && c.program->mapped.last().space.identity() == nullptr;
  });
  // Drop those with no mapping at the first address. The search would too, but only by walking
  // each.
  constexpr std::size_t few = 4;
  if (!timeline_.lacks_switches || all.size() <= few || !segment.begin) return;
  found_for_kernel_.reset();
  found_.common.rule = found_.common.doubt == Doubt::none ? Rule::code : found_.common.rule;
  drop_if(all, [&](const Candidate& c) {
    const CodeView code{
        c.program, nullptr, {c.versions[mapped_layer].newest, c.versions[jit_layer].newest}};
    return c.has_known_mappings() && code.mapping_at(*segment.begin) == nullptr;
  });
}

// When only user code is traced, two slices of a thread with the same code cannot be told apart.
// The search tries only the earlier one, which rules out less for the segments that follow.
void CandidateFinder::find_equivalent_slices() {
  std::unordered_map<const ThreadLife*, const Candidate*> last_of;
  for (Candidate& candidate : found_.all) {
    const Candidate* last = std::exchange(last_of[candidate.thread], &candidate);
    if (last == nullptr || candidate.thread == nullptr || last->program != candidate.program)
      continue;
    const auto is_same = [&](Layer layer) {
      return last->versions[layer].newest == candidate.versions[layer].newest;
    };
    if (is_same(mapped_layer) && is_same(jit_layer) &&
        stayed_on_cpu(*last->slice, *candidate.slice)) {
      candidate.equivalent_slice = last->slice;
    }
  }
}

Attribution CandidateFinder::attribute(const Candidate& candidate,
                                       const VersionRanges& versions) const {
  Attribution result = found_.common;
  result.slice = candidate.slice;
  result.thread = candidate.thread;
  result.code.program = candidate.program;
  result.code.kernel = &timeline_.kernel;
  for (const Layer layer : all_layers) result.code.versions[layer] = versions[layer].newest;
  result.tick = candidate.earliest;
  if (candidate.thread == nullptr) return result;
  const ChangeTiming& change = candidate.program->mapped[versions[mapped_layer].oldest].timing;
  result.tick =
      std::max(result.tick,
               change.author == candidate.thread->thread.serial ? change.tick : change.earliest);
  if (timeline_.lacks_switches)
    result.tick = std::max(result.tick, arrival_on_cpu(*candidate.thread));
  return result;
}

std::size_t CandidateFinder::count_in_same_slice(std::span<const Segment> next) const {
  const Slice* const slice = found_.all[0].slice;
  if (next.empty() || slice == nullptr || Tick{raw(next[0].latest_end)} >= slice->user_end ||
      !timeline_.timed || !config_.time || timeline_.lacks_switches || timeline_.is_callers_own ||
      explains_ || !stretch_->aux_begin) {
    return 0;
  }
  ScheduleHint hint = hint_;
  const auto anchors = anchors_after(*trace_, *stretch_, next[0].offset, &hint);
  const Tick until = anchors.empty() ? slice->user_end : std::min(slice->user_end, anchors[0].tick);
  const std::uint64_t aux_end = anchors.empty() ? UINT64_MAX : anchors[0].offset;
  Time earliest{raw(slice->user_begin)};
  const auto differs = [&](const Segment& segment) {
    return segment.kernel || segment.earliest < std::exchange(earliest, segment.last_timestamp) ||
           segment.earliest > segment.last_timestamp || segment.earliest > segment.latest_begin ||
           segment.latest_begin > segment.latest_end ||
           segment.last_timestamp > segment.latest_end || Tick{raw(segment.latest_end)} >= until ||
           stretch_->aux_offset(segment.end_offset) >= aux_end;
  };
  return static_cast<std::size_t>(std::ranges::find_if(next, differs) - next.begin());
}

// A segment has no candidate that a longer span of time around it lacks.
std::optional<Attribution> CandidateFinder::attribute_all(std::span<const Segment> segments) {
  Segment all = segments.back();
  all.offset = segments.front().offset;
  all.earliest = all.last_timestamp = segments.front().earliest;
  const Candidates& found = find(all);
  const Candidate& only = found.all[0];
  const auto is_one_version = [](VersionRange range) { return range.oldest == range.newest; };
  if (found.needs_search || found.common.doubt != Doubt::none || only.thread == nullptr ||
      found.when.earliest != Tick{raw(all.earliest)} ||
      !std::ranges::all_of(only.versions, is_one_version)) {
    return {};
  }
  return attribute(only, only.versions);
}

const Anchor* CandidateFinder::stop_after(const Segment& segment, std::uint64_t next_offset) const {
  if (!segment.kernel || segment.end_kind != Segment::End::interrupted ||
      !config_.filters.empty()) {
    return nullptr;
  }
  const auto anchors = anchors_after(*trace_, *stretch_, segment.end_offset);
  const bool stops = !anchors.empty() && anchors[0].stops && !anchors[0].follows_truncation &&
                     anchors[0].offset <= stretch_->aux_offset(next_offset);
  return stops ? anchors.data() : nullptr;
}

}  // namespace ptsb::flow
