// Replays the sideband through the process model, and keeps every state that it goes through.
#include <algorithm>
#include <set>

#include "code/jitdump.hpp"
#include "flow/timeline/kernel_history.hpp"
#include "flow/timeline/lane_builder.hpp"
#include "flow/timeline/races.hpp"
#include "flow/timeline/timeline.hpp"
#include "model/processes.hpp"

namespace ptsb::flow {

class TimelineBuilder {
 public:
  TimelineBuilder(Timeline& timeline, const Sideband& sideband, const TraceConfig& config,
                  code::CodeFinder& finder)
      : timeline_(timeline), sideband_(sideband), config_(config), finder_(finder) {
    has_switches_ = std::any_of(sideband.records.begin(), sideband.records.end(), [](auto& record) {
      return std::holds_alternative<model::Switched>(record.change);
    });
  }

  void build(std::span<const Ring> rings) {
    for (const SidebandRecord& record : sideband_.records) {
      record_ = &record;
      tick_ = record.moment.tick;
      load_jit_code(tick_);
      lane_ = record.ring == Ring{} ? nullptr : &lane_of(record.ring);
      if (lane_ != nullptr && !sideband_.per_cpu && lane_->empty()) {
        lane_->owned_by(life_of({record.task.tid == record.ring.tid ? record.task.pid : no_pid,
                                 record.ring.tid}),
                        tick_);
      }
      std::visit([&](const auto& change) { apply(change); }, record.change);
      if (lane_ != nullptr) lane_->saw(tick_);
    }
    load_jit_code(last_tick);
    for (const Ring& ring : rings) {
      LaneBuilder& lane = lane_of(ring);
      if (lane.empty() && ring.tid != no_tid) lane.owned_by(life_of({no_pid, ring.tid}), Tick{0});
      lane.finish();
    }
    if (sideband_.cut && (sideband_.has_many_rings || timeline_.lanes.size() > 1))
      timeline_.losses.add(complete_until(), last_tick);
    link_stints();
  }

 private:
  struct PendingLoad {
    ProcessLife* process;
    std::shared_ptr<const model::Origin> origin;
    bool timed;
  };

  LaneBuilder& lane_of(const Ring& ring) {
    Lane& lane = timeline_.lanes[ring];
    lane.ring = ring;
    return lanes_.try_emplace(ring, lane, sequence_).first->second;
  }

  [[nodiscard]] Version version(Version::Cause cause, model::AddressSpace space,
                                const ThreadLife* author) const {
    Version made{.space = std::move(space), .moment = record_->moment, .cause = cause};
    made.moment.author = author != nullptr ? author->thread.serial : 0;
    made.time = record_->time.value_or(Time{});
    made.record_offset = record_->offset;
    return made;
  }

  ProcessLife& start_process(Pid pid, Version mapped, Version jit) {
    ProcessLife& life = timeline_.processes_.emplace_back(
        ProcessLife{pid, History(std::move(mapped)), History(std::move(jit))});
    timeline_.processes_by_pid[pid].push_back(&life);
    return life;
  }

  ProcessLife& life_of(Pid pid) {
    const auto& lives = timeline_.processes_by_pid[pid];
    return lives.empty() ? start_process(pid, {}, {}) : *lives.back();
  }

  ThreadLife* life_of(model::Task task) {
    if (task.tid == no_tid) return nullptr;
    const model::ThreadState& state = model_.thread(task);
    // Every CPU has an idle task of its own, and all have tid 0.
    const Cpu idle_on = task.tid == Tid{0} && record_ != nullptr ? record_->ring.cpu : no_cpu;
    ThreadLife*& known = threads_[std::uint64_t{state.serial} << 32 | raw(idle_on)];
    if (known == nullptr) known = &timeline_.threads.emplace_back();
    ThreadLife& life = *known;
    if (life.process == nullptr) {
      life.thread = {state.task.pid, state.task.tid,
                     static_cast<std::uint32_t>(timeline_.threads.size())};
      life.process = &life_of(state.task.pid);
      timeline_.threads_by_tid_[task.tid].push_back(&life);
    }
    if (life.names.empty() || life.thread.comm != state.comm) {
      life.thread.comm = *timeline_.names_.insert(state.comm).first;
      life.names.emplace_back(tick_, life.thread.comm);
    }
    return &life;
  }

  ThreadLife* life_of(const std::optional<model::Task>& task) {
    return task ? life_of(*task) : nullptr;
  }

  void apply(const model::Mapped& mapped) {
    const ThreadLife* author = life_of(mapped.task);
    History& history = life_of(mapped.task.pid).mapped;
    const bool replaces = history.replaced_by(*mapped.origin);
    if (!sideband_.timed)
      races_.mapped(life_of(mapped.task.pid), author, *record_, *mapped.origin, replaces);
    model_.apply(mapped);
    history.add(version(Version::Cause::change, model_.process(mapped.task.pid)->space, author),
                replaces);
    announce_jitdump(*mapped.origin, life_of(mapped.task.pid));
  }

  void apply(const model::Forked& forked) {
    if (forked.inherits && forked.parent.pid == forked.child.pid) life_of(forked.parent);
    if (model_.apply(forked)) {
      const ProcessLife& parent = life_of(forked.parent.pid);
      Version mapped = version(Version::Cause::fork, model_.process(forked.child.pid)->space, {});
      mapped.born = parent.mapped.last().born;
      ProcessLife& child = start_process(
          forked.child.pid, mapped, version(Version::Cause::fork, parent.jit.last().space, {}));
      child.losses = parent.losses.inherited();
      races_.forked(parent, life_of(forked.parent), child, tick_);
      child.traced = parent.traced;
    }
    ThreadLife* child = life_of(forked.child);
    if (child != nullptr && forked.inherits) child->born = tick_;
  }

  void apply(const model::Named& named) {
    const model::ThreadState* leader = model_.find(named.task.tid);
    const std::uint32_t serial = leader != nullptr ? leader->serial : 0;
    model_.apply(named);
    const ThreadLife* thread = life_of(named.task);
    if (!named.exec) return;
    // A thread that takes its leader's tid does not say which it had before.
    const bool takes_over = serial != 0 && model_.find(named.task.tid)->serial != serial;
    if (infers_turns()) lane_->found_running(takes_over ? nullptr : thread);
    ProcessLife& process = life_of(named.task.pid);
    const Version empty = version(Version::Cause::exec, {}, thread);
    process.mapped.add(empty, true);
    if (process.jit.last().space.identity() != nullptr) process.jit.add(empty, true);
    jitdumps_.erase(&process);
    races_.executed(process);
    if (lane_ != nullptr) lane_->executed(thread, tick_, process.last_exit);
  }

  void apply(const model::Exited& exited) {
    const ThreadLife* thread = life_of(exited.task);
    if (thread != nullptr) thread->process->last_exit = exited.time;
    model_.apply(exited);
    if (on_cpu()) lane_->exited(thread, tick_, sideband_.per_task);
  }

  void apply(const model::TraceStarted& started) {
    const ThreadLife* thread = life_of(started.task);
    if (thread != nullptr) thread->process->traced = true;
    if (on_cpu()) lane_->trace_started(thread, tick_);
  }

  void apply(const model::Switched& switched) {
    if (!on_cpu()) return;
    if (!switched.out) {
      return lane_->switched_in(life_of(switched.next), tick_, switched.previous.has_value());
    }
    lane_->switched_out(life_of(switched.previous), tick_);
    if (switched.next) lane_->switches_to(life_of(switched.next), tick_);
  }

  void apply(const model::TraceWritten& written) {
    if (lane_ == nullptr) return;
    ThreadLife* thread = on_cpu() && sideband_.per_task ? life_of(record_->task) : nullptr;
    if (thread != nullptr && infers_turns()) {
      lane_->turn_ended(thread, tick_);
      thread->last_stop = tick_;
    } else if (thread != nullptr) {
      lane_->trace_stopped(thread, tick_);
    }
    lane_->trace_written(written, tick_);
  }

  void apply(const model::RecordsLost& lost) {
    // perf itself writes zeros where it does not know the task.
    const ThreadLife* thread = record_->task.tid == Tid{0} ? nullptr : life_of(record_->task);
    const bool own_ring = !sideband_.per_cpu && thread != nullptr;
    (own_ring ? thread->process->losses : timeline_.losses)
        .add(lane_ != nullptr ? lane_->last_record() : Tick{0}, tick_);
    timeline_.lost.push_back({tick_, record_->ring, thread, lost.count, record_->offset});
    if (lane_ != nullptr) lane_->records_lost(thread, tick_);
  }

  // The kernel's history is built apart.
  void apply(const auto& /*other*/) {}

  [[nodiscard]] bool on_cpu() const { return lane_ != nullptr && sideband_.per_cpu; }
  [[nodiscard]] bool infers_turns() const {
    return on_cpu() && sideband_.per_task && !has_switches_;
  }

  void announce_jitdump(const model::Origin& origin, ProcessLife& process) {
    if (!code::is_jitdump_name(origin.name) || !jitdumps_[&process].insert(origin.name).second) {
      return;
    }
    for (code::JitLoad& load : finder_.jit_loads(origin)) {
      const bool timed = load.tsc && config_.time && sideband_.timed;
      const Tick tick = timed ? Tick{raw(config_.time->to_time(*load.tsc))} : tick_;
      loads_.emplace(tick, PendingLoad{&process, std::move(load.origin), timed});
    }
  }

  void load_jit_code(Tick until) {
    for (; !loads_.empty() && loads_.begin()->first <= until; loads_.erase(loads_.begin())) {
      const auto& [tick, load] = *loads_.begin();
      History& history = load.process->jit;
      // With a clock of its own, a load is known only to come after the ones before it.
      history.add({.space = history.last().space.with(load.origin),
                   .moment = {tick, tick, load.timed ? tick : last_tick},
                   .cause = Version::Cause::change,
                   .time = timeline_.time_of(tick)},
                  history.replaced_by(*load.origin));
    }
  }

  // In a recording that is cut short, only the rounds before the last two are whole in time.
  [[nodiscard]] Tick complete_until() const {
    std::uint32_t last_round = 0;
    for (const SidebandRecord& record : sideband_.records) {
      last_round = std::max(last_round, record.round);
    }
    Tick until{};
    for (const SidebandRecord& record : sideband_.records) {
      if (record.round + 2 <= last_round) until = record.moment.tick;
    }
    return until;
  }

  void link_stints() {
    // With no record of switches or of where tracing stopped, any thread may have run at any time.
    const bool blind = sideband_.per_cpu && !sideband_.has_switches && !has_switches_ &&
                       (!sideband_.per_task || config_.snapshot) && timeline_.threads.size() > 1;
    std::vector<Stint*> all(sequence_);
    for (auto& [ring, lane] : timeline_.lanes) {
      for (Stint& stint : lane.stints) all[stint.sequence - 1] = &stint;
    }
    for (Stint* stint : all) {
      if (blind) {
        stint->doubtful_from = Tick{0};
        stint->doubt = Doubt::thread;
      }
      if (stint->thread == nullptr) continue;
      auto& stints = timeline_.threads[stint->thread->thread.serial - 1].stints;
      stint->position = static_cast<std::uint32_t>(stints.size());
      stints.push_back(stint);
    }
  }

  Timeline& timeline_;
  const Sideband& sideband_;
  const TraceConfig& config_;
  code::CodeFinder& finder_;
  model::Processes model_;
  std::unordered_map<std::uint64_t, ThreadLife*> threads_;  // by the model's serial, and CPU
  bool has_switches_ = false;
  std::map<Ring, LaneBuilder> lanes_;
  std::uint32_t sequence_ = 0;
  std::multimap<Tick, PendingLoad> loads_;
  std::map<const ProcessLife*, std::set<std::string>> jitdumps_;
  Races races_;

  const SidebandRecord* record_ = nullptr;
  Tick tick_{};
  LaneBuilder* lane_ = nullptr;
};

Timeline::Timeline(const Sideband& sideband, std::span<const Ring> rings, const TraceConfig& config,
                   code::CodeFinder& finder)
    : timed(sideband.timed), per_task(sideband.per_task) {
  build_kernel_history(sideband, *this, finder);
  TimelineBuilder(*this, sideband, config, finder).build(rings);
}

}  // namespace ptsb::flow
