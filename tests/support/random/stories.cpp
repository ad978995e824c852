#include "support/random/stories.hpp"

#include <algorithm>
#include <list>

#include "support/random/dice.hpp"
#include "support/random/programs.hpp"

namespace ptsb::test {
namespace {

class Narrator {
 public:
  Narrator(std::uint64_t seed, const synth::Options& options, const Ingredients& ingredients)
      : dice_(seed), options_(options), has_(ingredients), story_(options), on_cpu_(options.cpus) {}

  synth::Output tell() {
    begin();
    for (std::uint64_t turn = 0; turn < has_.turns; ++turn) {
      Actor& actor = anyone();
      if (dice_.one_in(4)) leave_cpu(actor);
      wander(actor, dice_.below(dice_.one_in(8) ? 600 : 60));
      act(actor);
    }
    return story_.finish();
  }

 private:
  static constexpr std::uint32_t first_id = 100, max_actors = 8;

  struct Actor {
    synth::Thread thread;
    Layout layout{};
    std::optional<std::uint32_t> cpu{};
    synth::Code program{};
  };

  void begin() {
    if (options_.kernel) story_.kernel(random_kernel(dice_.below(1000)));
    const Layout layout;
    const synth::Mapping first = program(layout);
    if (dice_.one_in(2)) {
      actors_.push_back({story_.finds(first_id, "found", {first, library(layout)})});
    } else {
      wake_idle(0);
      actors_.push_back({story_.launches(first_id, "launched"), layout, 0});
      on_cpu_[0] = &actors_.back();
      actors_.back().thread.maps(first).maps(library(layout));
      finish_switch(actors_.back().thread);
    }
    actors_.back().program = first.code;
  }

  Actor& anyone() {
    return *std::next(actors_.begin(), static_cast<long>(dice_.below(actors_.size())));
  }

  void act(Actor& actor) {
    switch (dice_.below(16)) {
      case 0:
      case 1:
        return spawn(actor);
      case 2:
      case 3:
        return fork(actor);
      case 4:
        return exec(actor);
      case 5:
        if (has_.processes && actors_.size() > 2) exit(actor);
        return;
      case 6:
      case 7:
        return replace_library(actor);
      case 8:
      case 9:
        return signal(actor);
      case 10:
        actor.thread.interrupted();
        return;
      case 11:
        return change_power(actor);
      case 12:
        return lose(actor);
      case 13:
        return let_perf_read(actor);
      case 14:
        story_.waits(dice_.below(dice_.one_in(4) ? 1'000'000 : 5000));
        return;
      default:
        actor.thread.renames("name" + std::to_string(dice_.below(100)));
    }
  }

  void spawn(Actor& parent) {
    if (actors_.size() == max_actors) return;
    actors_.push_back({parent.thread.spawns(free_id()), parent.layout, {}, parent.program});
    actors_.back().thread.starts_at(parent.layout.program);
  }

  void fork(Actor& parent) {
    if (!has_.processes || actors_.size() == max_actors) return;
    if (!dice_.one_in(3))
      return actors_.push_back({parent.thread.forks(free_id()), parent.layout, {}, parent.program});
    reach_scheduler(parent.thread);
    actors_.push_back({parent.thread.vforks(free_id()), parent.layout, {}, parent.program});
    vacate(parent);
    wander(actors_.back(), dice_.below(20));
    exec(actors_.back());
  }

  void exec(Actor& actor) {
    if (!has_.processes) return;
    for (Actor* other : threads_of(actor)) {
      if (other != &actor) exit(*other);
    }
    make_system_call(actor);
    actor.layout = Layout{.bits = has_.bits32 && dice_.one_in(4) ? 32U : 64U};
    const synth::Mapping next = program(actor.layout);
    actor.program = next.code;
    actor.thread.execs("execed").maps(next).maps(library(actor.layout));
  }

  void exit(Actor& actor) {
    get_cpu(actor);
    reach_scheduler(actor.thread);
    actor.thread.exits();
    vacate(actor);
    actors_.remove_if([&](const Actor& each) { return &each == &actor; });
  }

  void replace_library(Actor& actor) {
    if (!has_.replaced_code) return;
    for (Actor* other : threads_of(actor)) leave_library(*other);
    make_system_call(actor);
    actor.thread.maps(library(actor.layout));
  }

  void signal(Actor& actor) {
    if (!has_.signals) return;
    leave_library(actor);
    const Layout& layout = actor.layout;
    if (dice_.one_in(2)) {
      actor.thread.takes_signal(layout.function(1 + dice_.below(3)), layout.restorer());
      return;
    }
    // Often deeper than the processor's return stack; it unwinds in later turns.
    actor.thread.takes_signal(layout.recursive(), layout.restorer());
    while (options_.kernel && actor.thread.in_kernel()) actor.thread.wanders(1);
    const std::uint64_t depth = dice_.below(150);
    actor.thread.steps(2 * depth + 1, std::string(depth, 'N') + 'T');
  }

  void change_power(Actor& actor) {
    if (!has_.rare_packets) return;
    if (dice_.one_in(2)) {
      actor.thread.changes_frequency(static_cast<std::uint8_t>(8 + dice_.below(40)));
    } else {
      actor.thread.naps(dice_.pick<std::uint8_t>({1, 6}), dice_.below(50'000));
    }
  }

  // The buffer of the actor's CPU is full while one more thing happens.
  void lose_records(Actor& actor) {
    get_cpu(actor);
    const std::uint32_t cpu = *actor.cpu;
    actor.thread.loses(synth::Loss::records);
    Actor& other = anyone();
    switch (dice_.below(4)) {
      case 0:
        replace_library(actor);
        break;
      case 1:
        exec(actor);
        break;
      case 2:
        fork(actor);
        break;
      default:
        get_cpu(other, cpu);
        wander(other, dice_.below(30));
    }
    if (actor.cpu != cpu) leave_cpu(actor);
    get_cpu(actor, cpu);
    wander(actor, dice_.below(30));
    actor.thread.recovers();
  }

  void lose(Actor& actor) {
    if (has_.lost_records) return lose_records(actor);
    if (!has_.losses) return;
    const bool can_truncate = options_.snapshot_size == 0 && options_.sample_size == 0;
    using enum synth::Loss;
    actor.thread.loses(
        can_truncate && dice_.one_in(2) ? dice_.pick({truncated, truncated_in_packet}) : overflow);
    wander(actor, dice_.below(50));
    actor.thread.recovers();
  }

  void let_perf_read(Actor& actor) {
    if (options_.sample_size != 0) {
      actor.thread.sampled();
    } else if (options_.snapshot_size != 0) {
      story_.snapshot();
    } else {
      story_.reads_buffers();
    }
  }

  void wander(Actor& actor, std::uint64_t count) {
    get_cpu(actor);
    const synth::Thread::Addresses leaves = actor.layout.leaves();
    for (; count > 0; --count) {
      const bool handler_ends = actor.thread.ip() == synth::Address{actor.layout.restorer()};
      actor.thread.wanders(1, leaves);
      if (handler_ends) actor.thread.returns_from_signal();
    }
  }

  // A thread changes its own mappings only in a system call, and a decoder may rely on that.
  void make_system_call(Actor& actor) {
    get_cpu(actor);
    for (;;) {
      const std::uint64_t ip = raw(actor.thread.ip().value_or(synth::Address{}));
      const std::uint64_t offset = ip - actor.layout.program;
      const synth::Code call = synth::hex(actor.layout.bits == 64 ? "0f05" : "cd80");
      const bool calls = ip != actor.layout.restorer() && offset < actor.program.size() - 1 &&
                         std::equal(call.begin(), call.end(), &actor.program[offset]);
      wander(actor, 1);
      if (calls) return;
    }
  }

  // Afterwards nothing that the thread will come back to lies in the library.
  void leave_library(Actor& actor) {
    get_cpu(actor);
    while ((options_.kernel && actor.thread.in_kernel()) ||
           actor.layout.in_library(raw(actor.thread.ip().value_or(synth::Address{})))) {
      wander(actor, 1);
    }
  }

  void get_cpu(Actor& actor) {
    if (!actor.cpu) get_cpu(actor, static_cast<std::uint32_t>(dice_.below(options_.cpus)));
  }

  // Unless it has one.
  void get_cpu(Actor& actor, std::uint32_t cpu) {
    if (actor.cpu) return;
    if (Actor* previous = on_cpu_[cpu]) {
      reach_scheduler(previous->thread);
      vacate(*previous);
    } else {
      wake_idle(cpu);
    }
    actor.thread.on(cpu);
    finish_switch(actor.thread);
    actor.cpu = cpu;
    on_cpu_[cpu] = &actor;
  }

  void leave_cpu(Actor& actor) {
    if (!actor.cpu) return;
    reach_scheduler(actor.thread);
    actor.thread.sleeps();
    vacate(actor);
  }

  void vacate(Actor& actor) {
    if (actor.cpu) on_cpu_[*actor.cpu] = nullptr;
    actor.cpu.reset();
  }

  // Per-thread tracing stops for every switch.
  [[nodiscard]] bool traces_switches() const {
    return options_.kernel && options_.mode != synth::Mode::per_thread;
  }

  void wake_idle(std::uint32_t cpu) {
    if (!options_.kernel || options_.mode != synth::Mode::cpu_wide) return;
    synth::Thread idle = story_.idle(cpu);
    if (idle.ip()) idle.runs_to(kernel_text);
    reach_scheduler(idle);
  }

  // A kernel takes no interrupt between the records of a switch and __switch_to.
  void finish_switch(synth::Thread thread) const {
    if (traces_switches()) thread.wanders(1);
  }

  void reach_scheduler(synth::Thread thread) const {
    if (!traces_switches()) return;
    thread.interrupted(kernel_schedule).steps(2);
  }

  std::vector<Actor*> threads_of(const Actor& actor) {
    std::vector<Actor*> threads;
    for (Actor& other : actors_) {
      if (other.thread.pid() == actor.thread.pid()) threads.push_back(&other);
    }
    return threads;
  }

  // Few ids, so that they are used again.
  std::uint32_t free_id() {
    for (;;) {
      const auto id = static_cast<std::uint32_t>(first_id + dice_.below(3ULL * max_actors));
      const auto has_id = [id](const Actor& actor) {
        return raw(actor.thread.tid()) == id || raw(actor.thread.pid()) == id;
      };
      if (std::none_of(actors_.begin(), actors_.end(), has_id)) return id;
    }
  }

  synth::Mapping program(const Layout& layout) {
    return random_program(file_seed(), layout, has_.rare_packets);
  }
  synth::Mapping library(const Layout& layout) {
    return random_library(file_seed(), layout, has_.rare_packets);
  }
  std::uint64_t file_seed() { return first_file_ + dice_.below(6); }

  Dice dice_;
  const synth::Options& options_;
  const Ingredients& has_;
  synth::Story story_;
  std::list<Actor> actors_;
  std::vector<Actor*> on_cpu_;
  std::uint64_t first_file_ = dice_.below(100'000);
};

}  // namespace

synth::Output random_story(std::uint64_t seed, const synth::Options& options,
                           const Ingredients& ingredients) {
  return Narrator(seed, options, ingredients).tell();
}

}  // namespace ptsb::test
