#include "place/candidates.hpp"

#include <algorithm>

#include "code/kallsyms.hpp"

namespace ptsb::flow {
namespace {

constexpr std::size_t most_candidates = 1024;
// With no switch order to narrow them down, each would need a state of the search.
constexpr std::size_t most_live_threads = 96;
// With CPUs traced whole, a task runs on in the kernel after its EXIT record.
constexpr std::uint64_t longest_exit_ns = 1'000'000'000;

// Erases the candidates that meet the test, unless all do.
void drop_if(std::vector<Candidate>& all, const auto& test) {
  if (!std::all_of(all.begin(), all.end(), test)) std::erase_if(all, test);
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
  const Interval when = interval_of(timeline_, config_, *trace_, *stretch_, segment.offset,
                                    std::min(stretch_->end, segment.end_offset + 1),
                                    segment.earliest, segment.latest_begin, segment.latest_end);
  const Tick stamp{timeline_.timed ? raw(segment.last_stamp) : 0};
  const Tick earliest_end =
      stamp <= when.latest_end ? std::max(stamp, when.earliest) : when.earliest;
  if (found_for_kernel_ == segment.kernel && when == found_.when &&
      earliest_end == found_.earliest_end)
    return found_;
  found_.earliest_end = earliest_end;
  found_for_kernel_ = segment.kernel;
  found_.when = when;
  found_.all.clear();
  found_.open = {};
  found_.spans_switch = found_.spans_exec = false;
  timeline_.lacks_switches ? find_live_threads(segment) : find_slices(segment);
  if (found_.all.empty()) add(nullptr, nullptr, segment.kernel);
  if (found_.open.rule == Rule::time && !is_narrowed_by_time(segment))
    found_.open.rule = Rule::aux_record;
  if (found_.all.size() > 1) drop_unlikely(segment);
  if (found_.all.size() > (timeline_.lacks_switches ? most_live_threads : most_candidates))
    found_.open.put_in_doubt(Doubt::thread, Rule::too_many);
  if (found_.open.rule == Rule::too_many) found_.all.resize(1);
  if (found_.all.size() > 2 && !segment.kernel && !config_.traces_kernel &&
      !timeline_.lacks_switches)
    find_twins();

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
  if (!is_cpu) found_.open.rule = Rule::own_buffer;
  std::span<const Slice> near =
      slices_during(schedule, when.earliest, kernel ? when.latest_end : when.latest_begin);
  if (near.size() > 4 * most_candidates) {
    near = near.first(1);
    found_.open.put_in_doubt(Doubt::thread, Rule::too_many);
  }

  // The buffer's interrupt can also write an AUX record just after a switch-out. If the kernel's
  // code shows the switch, there is no need to take the record for a stop.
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
  if (collect([&](auto& s) { return end(s) > until && begin(s) < when.latest_begin; }) ||
      collect([&](auto& s) { return end(s) >= when.earliest && begin(s) <= when.latest_begin; })) {
    return;
  }
  // Between two slices nothing should run, so the clocks disagree.
  const bool between = !near.empty() && when.earliest > begin(schedule.slices.front()) &&
                       when.latest_begin < end(schedule.slices.back());
  if (between && collect([](auto&) { return true; })) {
    found_.open.put_in_doubt(Doubt::thread, Rule::contradiction);
  }
}

// Whether the AUX records alone would allow a slice of another traced thread.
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

void CandidateFinder::find_live_threads(const Segment& segment) {
  const Interval& when = found_.when;
  const auto end_of = [&](const ThreadLife& thread, bool kernel) {
    return kernel && !timeline_.per_task ? saturated_sum(thread.exited, longest_exit_ns)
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

  // Tracing stops at a switch to a task that is no relative.
  const auto anchors = anchors_after(*trace_, *stretch_, segment.offset);
  const ThreadLife* last = timeline_.per_task && timeline_.lost.empty() && !anchors.empty()
                               ? anchors[0].thread
                               : nullptr;
  const Schedule& schedule = trace_->schedule();
  const auto is_possible = [&](const ThreadLife& thread) {
    if (thread.thread.tid == Tid{0}) {
      return !thread.sightings.empty() && thread.sightings[0].schedule == &schedule;
    }
    return last == nullptr || thread.ancestor == last->ancestor || !last->process->announced ||
           !thread.process->announced;
  };
  found_.open.rule = Rule::only_thread;
  for (const ThreadLife* thread : live_) {
    if (thread->born > when.latest_begin || end_of(*thread, segment.kernel) < when.earliest)
      continue;
    if (is_possible(*thread)) {
      add(schedule.slices.data(), thread, segment.kernel);
    } else if (thread->traced) {
      found_.open.rule = Rule::aux_record;
    }
  }
  // No record need name a task that never leaves the kernel.
  if (segment.kernel && !timeline_.per_task) add(schedule.slices.data(), nullptr, true);
  if (segment.kernel && timeline_.losses.touch(Tick{0}, when.latest_end)) {
    found_.open.put_in_doubt(Doubt::sideband_lost, Rule::lost_records);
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

// With no switch records, only this keeps a thread's trace on several CPUs in order: it comes after
// the thread was last seen elsewhere.
Tick CandidateFinder::arrival_on_cpu(const ThreadLife& thread) const {
  constexpr std::size_t most_compared = 1024;
  const auto& seen = thread.sightings;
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
  Candidate candidate{.slice = slice, .thread = thread, .earliest = when.earliest};
  candidate.versions[kernel_layer] = timeline_.kernel.during(when, 0);
  if (thread == nullptr) return found_.all.push_back(candidate);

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
    // An exec ends every other thread. Kernel code is the same under any program.
    const Moment& exec = program.began();
    if (index != first && (kernel || exec.author != serial || exec.tick > within.latest_begin))
      break;
    if (found_.all.size() > most_candidates) break;
    candidate.program = &program;
    candidate.earliest = std::max(earliest, exec.tick);
    candidate.versions[mapped_layer] = program.mapped.during(within, serial);
    candidate.versions[jit_layer] = program.jit.during(within, serial);
    candidate.may_be_unordered = program.unordered_from < when.latest_end;
    candidate.may_lack_records = latest > slice->doubtful_from ||
                                 (!kernel && (timeline_.losses.touch(program.loaded, latest) ||
                                              process.losses.touch(program.loaded, latest)));
    // If the records may be wrong about one candidate, it proves nothing that another fits better.
    if (candidate.may_lack_records)
      found_.open.put_in_doubt(Doubt::sideband_lost, Rule::lost_records);
    found_.all.push_back(candidate);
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
  // The search would refute these too, but only by walking each.
  constexpr std::size_t few = 4;
  if (!timeline_.lacks_switches || all.size() <= few || !segment.begin) return;
  found_for_kernel_.reset();
  found_.open.rule = found_.open.doubt == Doubt::none ? Rule::code : found_.open.rule;
  drop_if(all, [&](const Candidate& c) {
    const CodeView code{
        c.program, nullptr, {c.versions[mapped_layer].newest, c.versions[jit_layer].newest}};
    return c.has_known_mappings() && code.mapping_at(*segment.begin) == nullptr;
  });
}

// When user code alone is traced, two slices of a thread with the same code cannot be told apart.
// The earlier one leaves more open for what follows.
void CandidateFinder::find_twins() {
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
      candidate.twin = last->slice;
    }
  }
}

Attribution CandidateFinder::attribute(const Candidate& candidate,
                                       const VersionRanges& versions) const {
  Attribution result = found_.open;
  result.slice = candidate.slice;
  result.thread = candidate.thread;
  result.code = {candidate.program, &timeline_.kernel};
  for (const Layer layer : all_layers) result.code.versions[layer] = versions[layer].newest;
  result.tick = candidate.earliest;
  if (candidate.thread == nullptr) return result;
  const Moment& change = candidate.program->mapped[versions[mapped_layer].oldest].moment;
  result.tick =
      std::max(result.tick,
               change.author == candidate.thread->thread.serial ? change.tick : change.earliest);
  if (timeline_.lacks_switches)
    result.tick = std::max(result.tick, arrival_on_cpu(*candidate.thread));
  return result;
}

const Anchor* CandidateFinder::stop_after(const Segment& segment, std::uint64_t next_offset) const {
  if (!segment.kernel || segment.exit != Segment::Exit::interrupted || !config_.filters.empty()) {
    return nullptr;
  }
  const auto anchors = anchors_after(*trace_, *stretch_, segment.end_offset);
  const bool stops = !anchors.empty() && anchors[0].stops && !anchors[0].follows_truncation &&
                     anchors[0].offset <= stretch_->aux_offset(next_offset);
  return stops ? anchors.data() : nullptr;
}

}  // namespace ptsb::flow
