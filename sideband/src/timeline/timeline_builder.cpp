// Builds the Timeline. It replays the sorted sideband through model::Processes, which knows only
// the present, and keeps every thread, process and address space version that it goes through.
#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <vector>

#include "code/jitdump.hpp"
#include "model/processes.hpp"
#include "timeline/copied_code.hpp"
#include "timeline/jit_history.hpp"
#include "timeline/kernel_history.hpp"
#include "timeline/packed_records.hpp"
#include "timeline/pause_finder.hpp"
#include "timeline/prefetch.hpp"
#include "timeline/races.hpp"
#include "timeline/schedule_builder.hpp"
#include "timeline/timeline.hpp"

namespace ptsb::flow {

class TimelineBuilder {
 public:
  TimelineBuilder(Timeline& timeline, const Sideband& sideband,
                  const std::optional<pevent::TimeConv>& clock, const JitSources& jit_sources)
      : timeline_(timeline),
        sideband_(sideband),
        coverage_(sideband.coverage),
        jit_(jit_sources, sideband.timed ? clock : std::nullopt, sideband.timed) {
    timeline.is_callers_own = sideband.is_callers_own;
    timeline.lacks_switches =
        sideband.coverage.per_cpu && !sideband.coverage.records_switches &&
        std::none_of(sideband.records.begin(), sideband.records.end(), [](auto& record) {
          return std::holds_alternative<model::Switched>(record.change) ||
                 record.packed.switches != 0;
        });
  }

  void build(std::span<const BufferId> buffers) {
    for (const SidebandRecord& record : sideband_.records) look_ahead(record);
    replay();
    for (const BufferId& buffer : buffers) schedule_of(buffer, {});
    const std::set<BufferId> with_trace(buffers.begin(), buffers.end());
    for (auto& [buffer, schedule] : schedules_) schedule.finish(with_trace.contains(buffer));
    for (const auto& [buffer, offset, tick] : sideband_.change_offsets) {
      schedule_of(buffer, {}).changed_at(offset, tick);
    }
    timeline_.hides_pauses =
        coverage_.is_controlled && (!pauses_.sees_all_tasks() || schedules_.size() < 2);
    for (Program& program : timeline_.programs_) jit_.fill(program, tick_);
    if (sideband_.cut && (coverage_.has_many_buffers || timeline_.schedules.size() > 1))
      timeline_.losses.add(complete_until(), last_tick);
    for (ThreadLife& thread : timeline_.threads) {
      thread.traced = !coverage_.per_task || is_traced_[index_of(*thread.ancestor)];
    }
    link_slices();
  }

 private:
  // Of one buffer. `others` are AUX and ITRACE_START records.
  struct RecordCounts {
    std::size_t switches = 0, others = 0;
  };

  // What life_of() gave for a task. It holds until a record changes any thread.
  struct RecentLife {
    model::Task task;
    std::uint64_t thread_changes = 0;
    ThreadLife* life = nullptr;
  };
  static constexpr std::size_t most_recent = 1 << 14;

  static std::size_t index_of(const ThreadLife& life) { return life.thread.serial - 1; }

  void look_ahead(const SidebandRecord& record) {
    const auto* exited = std::get_if<model::Exited>(&record.change);
    if (exited != nullptr) parents_.try_emplace(exited->task.pid, exited->parent);
    RecordCounts& counts = record_counts_[record.buffer];
    counts.switches += record.packed.switches;
    counts.others += record.packed.count - record.packed.switches;
    if (std::holds_alternative<model::Switched>(record.change)) ++counts.switches;
    if (std::holds_alternative<model::TraceWritten>(record.change) ||
        std::holds_alternative<model::TraceStarted>(record.change)) {
      ++counts.others;
    }
  }

  void replay() {
    std::vector<ScheduleBuilder*> schedules;  // of each of Sideband::records
    RecordsInOrder records(sideband_);
    while (const SidebandRecord* record = records.next()) {
      record_ = record;
      tick_ = record->timing.tick;
      cpu_ = record->buffer.cpu;
      if (records.index() == schedules.size()) {
        const bool has_buffer = record->buffer != BufferId{};
        schedules.push_back(has_buffer ? &schedule_of(record->buffer, record->task) : nullptr);
      }
      schedule_ = schedules[records.index()];
      if (schedule_ != nullptr) pauses_.before_record(*schedule_, *record);
      std::visit([&](const auto& change) { apply(change); }, record->change);
      if (schedule_ == nullptr) continue;
      schedule_->saw(tick_);
      if (timeline_.lacks_switches) note_on_cpu();
    }
    record_ = nullptr;
  }

  ScheduleBuilder& schedule_of(const BufferId& buffer, model::Task running) {
    Schedule& schedule = timeline_.schedules[buffer];
    const auto [entry, fresh] = schedules_.try_emplace(buffer, schedule, sequence_);
    if (!fresh) return entry->second;
    schedule.buffer = buffer;
    const RecordCounts& counts = record_counts_[buffer];
    entry->second.reserve(coverage_.per_cpu ? counts.switches : 0, counts.others);
    if (buffer.tid != no_tid) {
      entry->second.owned_by(owner_of(buffer, running));
    } else if (timeline_.lacks_switches) {
      entry->second.owned_by(nullptr);
    }
    return entry->second;
  }

  const ThreadLife* owner_of(const BufferId& buffer, model::Task running) {
    if (running.tid == buffer.tid) return life_of(running);
    // The model forgets the threads that an exec has ended.
    const ThreadLife* known = timeline_.thread_at(buffer.tid, last_tick);
    return known != nullptr ? known : life_of({no_pid, buffer.tid});
  }

  [[nodiscard]] Version version(model::AddressSpace space, const ThreadLife* author) const {
    Version made = version_by(*record_, std::move(space));
    made.timing.author = author != nullptr ? author->thread.serial : 0;
    return made;
  }

  Program& start_program(ProcessLife& process, Program::Start start, Version first) {
    if (!process.programs.empty()) {
      process.programs.back()->is_last = false;
      jit_.ended(*process.programs.back(), tick_);
    }
    Program& program = timeline_.programs_.emplace_back(
        Program{process.pid, start, first.timing.tick, true, History(std::move(first))});
    process.programs.push_back(&program);
    return program;
  }

  ProcessLife& start_process(Pid pid, Program::Start start, Version first) {
    ProcessLife& life = timeline_.processes_.emplace_back(ProcessLife{pid});
    timeline_.processes_by_pid[pid].push_back(&life);
    start_program(life, start, std::move(first));
    return life;
  }

  // Each life_of() returns the current holder of the id, and creates one on first use.
  ProcessLife& life_of(Pid pid) {
    const auto& lives = timeline_.processes_by_pid[pid];
    return lives.empty() ? start_process(pid, Program::Start::already_running, {}) : *lives.back();
  }

  ThreadLife* life_of(model::Task task) {
    if (task.tid == no_tid) return nullptr;
    // Each CPU has its own idle task, so its id is not enough.
    if (task.tid == Tid{0}) return find_life(task);
    RecentLife& recent = recent_[raw(task.tid) & (recent_.size() - 1)];
    if (recent.task != task || recent.thread_changes != thread_changes_) {
      recent = {task, thread_changes_, find_life(task)};
    }
    return recent.life;
  }

  template <class Change>
  auto change_threads(const Change& change) {
    ++thread_changes_;
    return model_.apply(change);
  }

  ThreadLife* find_life(model::Task task) {
    const model::ThreadState& state = model_.thread(task);
    if (threads_.size() <= state.serial) threads_.resize(state.serial + 1);
    // Every CPU has an idle task of its own, and all have tid 0.
    ThreadLife*& known = task.tid == Tid{0}
                             ? idle_tasks_[std::uint64_t{state.serial} << 32 | raw(cpu_)]
                             : threads_[state.serial];
    if (known == nullptr) known = &timeline_.threads.emplace_back();
    ThreadLife& life = *known;
    if (life.process == nullptr) {
      life.thread = {state.task.pid, state.task.tid,
                     static_cast<std::uint32_t>(timeline_.threads.size())};
      life.process = &life_of(state.task.pid);
      timeline_.threads_by_tid_[task.tid].push_back(&life);
      threads_of_[life.process].push_back(&life);
      is_traced_.push_back(false);
    }
    if (life.names.empty() || life.thread.comm != state.comm) {
      life.thread.comm = *timeline_.names_.insert(state.comm).first;
      life.renamed = tick_;
      life.names.emplace_back(tick_, life.thread.comm);
    }
    return &life;
  }

  ThreadLife* life_of(const std::optional<model::Task>& task) {
    return task ? life_of(*task) : nullptr;
  }

  void apply(model::Mapped mapped) {
    const ThreadLife* author = life_of(mapped.task);
    Program& program = *life_of(mapped.task.pid).programs.back();
    mapped.origin = with_copied_file(mapped.origin, program.mapped.last().space);
    model_.apply(mapped);
    // What perf injects was written by the JIT compiler, with no system call.
    const bool is_injected = code::injected_load(mapped.origin->name).has_value();
    const History::MappingVersions numbers = program.mapped.add(
        version(model_.process(mapped.task.pid)->space, is_injected ? nullptr : author),
        *mapped.origin);
    if (is_injected) jit_.injected(program, mapped.origin, record_->timing);
    if (!sideband_.timed) {
      races_.mapped(program, author, *record_, *mapped.origin, numbers.replaced == numbers.added);
    }
    jit_.mapped(program, *mapped.origin, tick_);
  }

  void apply(const model::Unmapped& unmapped) {
    Program& program = *life_of(unmapped.pid).programs.back();
    model_.apply(unmapped);
    program.mapped.add_removal(version(model_.process(unmapped.pid)->space, nullptr));
  }

  void apply(const model::Forked& forked) {
    const ThreadLife* parent = forked.inherits ? life_of(forked.parent) : nullptr;
    if (change_threads(forked)) {
      const ProcessLife& from = life_of(forked.parent.pid);
      const Program& original = *from.programs.back();
      ProcessLife& process = start_process(forked.child.pid, Program::Start::fork,
                                           version(model_.process(forked.child.pid)->space, {}));
      process.losses = from.losses.inherited();
      process.mappings_recorded = from.mappings_recorded;
      Program& copy = *process.programs.back();
      copy.loaded = original.loaded;
      copy.unordered = original.unordered;
      copy.unordered_from = original.unordered_from;
      if (!sideband_.timed) races_.forked(original, parent, copy, tick_);
      jit_.forked(original, copy);
    }
    ThreadLife* child = life_of(forked.child);
    if (child == nullptr || !forked.inherits) return;
    child->born = tick_;
    child->parent = parent;
    if (parent != nullptr) child->start = {parent->thread, timeline_.time_of(tick_)};
    if (parent != nullptr && coverage_.inherits) child->ancestor = parent->ancestor;
  }

  void apply(const model::Named& named) {
    change_threads(named);
    ThreadLife* thread = life_of(named.task);
    ProcessLife& process = life_of(named.task.pid);
    // For a process that is already running, perf synthesizes a COMM (whose sample has another tid)
    // and all of its mappings.
    if (named.exec || record_->task.tid != named.task.tid) process.mappings_recorded = true;
    if (!named.exec || thread == nullptr) return;
    start_program(process, Program::Start::exec, version({}, thread));
    for (ThreadLife* other : std::exchange(threads_of_[&process], {thread})) {
      if (other == thread || other->exited != last_tick) continue;
      other->exited = tick_;
      // If this tid first appears here, `other` is the thread that ran exec, under its old tid.
      if (thread->names[0].first != tick_) continue;
      thread->born = tick_;
      thread->ancestor = other->ancestor;
    }
    thread->exited = last_tick;  // a setuid exec reports an exit first
    if (schedule_ != nullptr && !timeline_.lacks_switches) {
      schedule_->executed(thread, tick_, process.last_exit);
    }
  }

  void apply(const model::Exited& exited) {
    ThreadLife* thread = life_of(exited.task);
    const bool ends_process = change_threads(exited);
    if (thread == nullptr) return;
    thread->exited = tick_;
    thread->process->last_exit = exited.time;
    // If perf did not list the process, it may still have threads that no record names.
    const Program& program = *thread->process->programs.back();
    if (ends_process && thread->process->mappings_recorded) jit_.ended(program, tick_);
    if (follows_switches()) schedule_->exited(thread, tick_, coverage_.per_task);
  }

  void apply(const model::TraceStarted& started) {
    infer_missing_fork(started.task);
    const ThreadLife* thread = life_of(started.task);
    if (thread != nullptr) is_traced_[index_of(*thread->ancestor)] = true;
    if (schedule_ != nullptr) schedule_->trace_started(tick_);
    if (follows_switches()) schedule_->starts_trace(thread, tick_);
  }

  void apply(const model::Switched& switched) {
    if (!follows_switches()) return;
    if (switched.next) infer_missing_fork(*switched.next);
    if (!switched.out) {
      const ThreadLife* thread = life_of(switched.next);
      if (thread != nullptr && switched.previous) pauses_.switched_in(*schedule_, *thread);
      return schedule_->switched_in(thread, tick_, switched.previous.has_value());
    }
    schedule_->switched_out(life_of(switched.previous), tick_);
    if (switched.next) schedule_->switches_to(life_of(switched.next), tick_);
  }

  void apply(const model::TraceWritten& written) {
    if (schedule_ == nullptr) return;
    infer_missing_fork(record_->task);
    const ThreadLife* thread = coverage_.per_cpu ? life_of(record_->task) : nullptr;
    if (thread != nullptr) is_traced_[index_of(*thread->ancestor)] = true;
    if (follows_switches()) schedule_->stops_trace(thread, tick_);
    schedule_->trace_written(written, thread, tick_);
  }

  void apply(const model::RecordsLost& lost) {
    // perf itself writes zeros where it does not know the task.
    const ThreadLife* thread = record_->task.tid == Tid{0} ? nullptr : life_of(record_->task);
    const bool own_buffer = !coverage_.per_cpu && thread != nullptr;
    (own_buffer ? thread->process->losses : timeline_.losses)
        .add(schedule_ != nullptr ? schedule_->last_record() : Tick{0}, tick_);
    timeline_.lost.push_back({tick_, record_->buffer, thread, lost.count, record_->offset});
    if (follows_switches()) schedule_->records_lost(thread, tick_);
  }

  // Other changes are the kernel's; see kernel_history.hpp.
  void apply(const auto& /*other*/) {}

  [[nodiscard]] bool follows_switches() const {
    return schedule_ != nullptr && coverage_.per_cpu && !timeline_.lacks_switches;
  }

  // A process has no FORK record if it was forked after perf scanned /proc but before perf enabled
  // its events. Its EXIT names the parent, whose code it most likely has.
  void infer_missing_fork(model::Task task) {
    if (model_.knows(task.pid)) return;
    const auto parent = parents_.find(task.pid);
    if (parent == parents_.end() || !model_.knows(parent->second)) return;
    apply(
        model::Forked{{task.pid, Tid{raw(task.pid)}}, {parent->second, Tid{raw(parent->second)}}});
    life_of(task.pid).losses.add(Tick{0}, tick_);
  }

  void note_on_cpu() {
    if (ThreadLife* thread = life_of(record_->task)) {
      thread->seen_on_cpu.push_back({tick_, &schedule_->schedule()});
    }
  }

  // The tick up to which a cut recording has the records of all buffers: all but its last two
  // rounds.
  [[nodiscard]] Tick complete_until() const {
    std::uint32_t last_round = 0;
    for (const SidebandRecord& record : sideband_.records) {
      last_round = std::max(last_round, record.round);
    }
    Tick until{};
    for (const SidebandRecord& record : sideband_.records) {
      if (record.round + 2 > last_round) continue;
      until = std::max({until, record.timing.tick, Tick{raw(record.packed.last_time)}});
    }
    return until;
  }

  // Fills each thread's list of slices, in order.
  void link_slices() {
    std::vector<Slice*> all(sequence_);
    for (auto& [buffer, schedule] : timeline_.schedules) {
      for (Slice& slice : schedule.slices) all[slice.sequence - 1] = &slice;
    }
    // Of each thread's last slice so far, which may have left the cache.
    struct Before {
      Tick user_begin{}, user_end{};
      std::uint64_t off_cpu = 0;
    };
    std::vector<Before> befores(timeline_.threads.size());
    constexpr std::size_t ahead = 16;
    for (std::size_t index = 0; index < all.size(); ++index) {
      if (index + ahead < all.size()) prefetch(all[index + ahead]);
      Slice* const slice = all[index];
      if (slice->thread == nullptr) continue;
      auto& slices = timeline_.threads[index_of(*slice->thread)].slices;
      Before& before = befores[index_of(*slice->thread)];
      slice->position = static_cast<std::uint32_t>(slices.size());
      // A slice that was taken back has no end.
      if (!slices.empty() && timeline_.timed && before.user_end >= before.user_begin)
        before.off_cpu +=
            raw(slice->user_begin) - raw(std::min(before.user_end, slice->user_begin));
      slice->off_cpu_before = before.off_cpu;
      before.user_begin = slice->user_begin;
      before.user_end = slice->user_end;
      slices.push_back(slice);
    }
  }

  Timeline& timeline_;
  const Sideband& sideband_;
  const Coverage& coverage_;
  model::Processes model_;
  // By the low bits of the tid.
  std::vector<RecentLife> recent_{std::bit_ceil(std::min(sideband_.records.size(), most_recent))};
  std::uint64_t thread_changes_ = 0;
  std::vector<ThreadLife*> threads_;                           // by the model's serial
  std::unordered_map<std::uint64_t, ThreadLife*> idle_tasks_;  // by the model's serial, and CPU
  std::unordered_map<const ProcessLife*, std::vector<ThreadLife*>> threads_of_;
  std::vector<bool> is_traced_;  // for each thread, whether it is the ancestor of one with trace
  std::map<BufferId, RecordCounts> record_counts_;
  std::map<BufferId, ScheduleBuilder> schedules_;
  std::uint32_t sequence_ = 0;
  JitHistories jit_;
  MappingRaces races_;
  std::unordered_map<Pid, Pid> parents_;  // from each pid's first EXIT record
  PauseFinder pauses_{timeline_.pauses};

  const SidebandRecord* record_ = nullptr;
  Tick tick_{};
  Cpu cpu_ = no_cpu;
  ScheduleBuilder* schedule_ = nullptr;
};

Timeline::Timeline(const Sideband& sideband, std::span<const BufferId> buffers,
                   const std::optional<pevent::TimeConv>& clock, const JitSources& jit_sources)
    : timed(sideband.timed), per_task(sideband.coverage.per_task) {
  build_kernel_history(sideband, *this);
  TimelineBuilder(*this, sideband, clock, jit_sources).build(buffers);
}

}  // namespace ptsb::flow
