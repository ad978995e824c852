// One thread at a time runs user code, for a time slice or until a system call. System calls go on
// in the background, so a thread that blocks holds up no other. Real time enters the story only
// while no thread can run, so that the slowness of stepping does not.
#include "sideband/stepper.hpp"

#include <sys/ptrace.h>
#include <sys/wait.h>

#include <deque>
#include <thread>
#include <unordered_map>

#include "synth/instruction.hpp"
#include "synth/stepper/map_watcher.hpp"
#include "synth/stepper/seating.hpp"
#include "synth/stepper/timeouts.hpp"

namespace ptsb::synth {
namespace {

constexpr std::uint64_t steps_per_slice = 5000;
constexpr std::uint32_t first_repeatable_id = 1000;
constexpr int system_call_stop = SIGTRAP | 0x80;
constexpr std::uint64_t system_call_size = 2;
constexpr int any_thread = __WALL | __WNOTHREAD;
constexpr std::chrono::microseconds poll_interval{50};

class Stepper {
 public:
  Stepper(const Stepping& stepping, const Options& options, Story& story)
      : stepping_(stepping),
        story_(story),
        seating_(options),
        written_(story, options),
        maps_(stepping.renamings, written_) {}
  Stepper(const Stepper&) = delete;
  Stepper& operator=(const Stepper&) = delete;

  // Children born in the meantime show up as stops, and are killed in turn.
  ~Stepper() {
    for (const auto& entry : followed_) entry.second.tracee.kill();
    for (const auto& entry : early_) {
      if (WIFSTOPPED(entry.second)) Tracee(entry.first).kill();
    }
    int status = 0;
    for (pid_t id = 0; (id = ::waitpid(-1, &status, any_thread)) > 0 || errno == EINTR;) {
      if (id > 0 && WIFSTOPPED(status)) Tracee(id).kill();
    }
  }

  Stepped run() {
    const Tracee first = Tracee::launch(stepping_.command, stepping_.repeatable);
    command_ = first.id();
    Followed& leader = follow(first, story_.launches(recorded_id(first), first.comm()));
    begin_program(leader);
    while (!followed_.empty()) {
      result_.cut_short = result_.instructions == stepping_.max_instructions ||
                          (stepping_.go_on && !stepping_.go_on(result_.instructions));
      if (result_.cut_short) break;
      int status = 0;
      const pid_t id = next_stop(status);
      if (id > 0) handle(id, status);
      if (id < 0 && errno != EINTR) break;
    }
    result_.fileless_instructions = written_.save();
    return result_;
  }

 private:
  struct Followed {
    Tracee tracee;
    Thread thread;
    std::shared_ptr<RealProgram> program{};
    unsigned bits = 64;
    std::optional<Instruction> next{};  // the one that it was resumed for
    Address stopped_at{};  // differs from the story's address before a system call restarts
    RealTime resumed_at{};
    bool in_system_call = false;
    bool newborn = false;
    bool entering_handler = false;
    int signal = 0;  // to deliver
  };

  Followed& follow(const Tracee& tracee, const Thread& thread) {
    ++result_.threads;
    written_.note_id(tracee.id(), raw(thread.tid()));
    return followed_.insert_or_assign(tracee.id(), Followed{tracee, thread}).first->second;
  }

  std::uint32_t recorded_id(const Tracee& tracee) const {
    return stepping_.repeatable ? first_repeatable_id + static_cast<std::uint32_t>(result_.threads)
                                : static_cast<std::uint32_t>(tracee.id());
  }

  Thread& seated(Followed& one) { return seating_.seat(one.thread); }

  // As waitpid(); 0 if no thread has stopped yet.
  pid_t next_stop(int& status) {
    if (keeps_real_time() && stepping_now_ == 0) {
      // The end of a wait must not go unseen behind the steps of another thread.
      const pid_t id = followed_.size() > 1 ? ::waitpid(-1, &status, any_thread | WNOHANG) : 0;
      if (id != 0) return id;
      release_due_threads();
      if (ready_.empty()) return wait_for_kernel(status);
    }
    schedule();
    return ::waitpid(-1, &status, any_thread);
  }

  [[nodiscard]] bool keeps_real_time() const { return !stepping_.repeatable; }

  void release_due_threads() {
    if (!ready_.empty() && timeouts_.runs_out_of_patience())
      idle_for(timeouts_.time_left(story_.now()).value_or(0));
    while (timeouts_.time_left(story_.now()) == 0U)
      return_from_system_call(followed_.at(timeouts_.release_first()));
  }

  // No thread is in user code. Nothing reports that one blocks, so this has to look.
  pid_t wait_for_kernel(int& status) {
    const Stopwatch waited;
    std::this_thread::sleep_for(poll_interval);
    pid_t id = ::waitpid(-1, &status, any_thread | WNOHANG);
    const auto is_runnable = [](const auto& entry) { return entry.second.tracee.is_runnable(); };
    if (id != 0 || std::ranges::any_of(followed_, is_runnable)) return id;
    // One may have stopped for us just now, and not blocked.
    if (id = ::waitpid(-1, &status, any_thread | WNOHANG); id != 0) return id;
    const std::optional<std::uint64_t> time_left = timeouts_.time_left(story_.now());
    if (!time_left) id = ::waitpid(-1, &status, any_thread);
    const int error = errno;
    idle_for(std::min(waited.nanoseconds(), time_left.value_or(UINT64_MAX)));
    errno = error;
    return id;
  }

  void idle_for(std::uint64_t nanoseconds) {
    for (auto& entry : followed_) seating_.put_to_sleep(entry.second.thread);
    story_.waits(nanoseconds);
  }

  void schedule() {
    if (stepping_now_ != 0 || ready_.empty()) return;
    stepping_now_ = ready_.front();
    ready_.pop_front();
    if (stepping_now_ != last_stepped_) {
      slice_steps_ = 0;
      const auto previous = followed_.find(std::exchange(last_stepped_, stepping_now_));
      if (previous != followed_.end() && previous->second.in_system_call) {
        seating_.put_to_sleep(previous->second.thread, followed_.at(stepping_now_).thread);
      }
    }
    resume(followed_.at(stepping_now_));
  }

  void resume(Followed& one) {
    const int signal = std::exchange(one.signal, 0);
    one.entering_handler = signal != 0 && one.tracee.catches(signal);
    if (one.entering_handler) timeouts_.forget(one.tracee.id());
    fetch(one);
    const bool calls_kernel = one.next && one.next->kind == Instruction::Kind::system_call;
    if (calls_kernel || (one.next && one.next->reads_tsc)) one.resumed_at = real_time();
    if (calls_kernel && !one.entering_handler) {
      one.tracee.run_to_system_call(signal);
    } else {
      one.tracee.step(signal);
    }
  }

  // Reads the real instruction, since code may have changed since it was mapped.
  void fetch(Followed& one) {
    const Address ip = one.thread.ip().value_or(Address{});
    std::uint8_t buffer[max_instruction_size];
    const pevent::Bytes bytes = one.tracee.read(ip, buffer);
    one.next = decode_instruction(bytes, ip, one.bits);
    if (!one.next) return;
    const pevent::Bytes code = bytes.first(one.next->next - ip);
    if (one.thread.has_code(ip, code)) return;
    one.thread.writes_code(ip, {code.begin(), code.end()});
    written_.note_instruction(one.program->generated(story_.now(), ip, code));
  }

  // The time in the kernel sets the reading apart from the code before and after it, even in a
  // trace with coarse timestamps.
  void note_clock_reading(Followed& one) {
    if (one.program->jitdumps.empty()) return;
    if (!one.thread.in_kernel()) seated(one).interrupted();
    written_.clock_readings().add(one.resumed_at, story_.now());
  }

  void handle(pid_t id, int status) {
    const auto found = followed_.find(id);
    if (found == followed_.end()) {
      early_[id] = status;
      return;
    }
    Followed& one = found->second;
    if (id == stepping_now_) stepping_now_ = 0;
    if (!WIFSTOPPED(status)) return on_exit(one, status);
    switch (status >> 16) {
      case 0:
        break;
      case PTRACE_EVENT_EXEC:
        return on_exec(one);
      case PTRACE_EVENT_STOP:
        return on_event_stop(one, WSTOPSIG(status));
      default:
        return on_clone(one);
    }
    const std::optional<Address> ip = one.tracee.ip();
    if (!ip) return;
    const bool moved = std::exchange(one.stopped_at, *ip) != *ip;
    if (WSTOPSIG(status) != system_call_stop) return on_signal(one, WSTOPSIG(status), moved);
    if (one.in_system_call) return on_system_call_end(one);
    one.in_system_call = true;
    if (one.next) retire(one, one.next->next);
    if (keeps_real_time()) timeouts_.begin_call(one.tracee, story_.now());
    one.tracee.run_to_system_call(0);
  }

  void on_signal(Followed& one, int signal, bool moved) {
    const Address ip = one.stopped_at;
    const bool was_trap = one.next && one.next->kind == Instruction::Kind::system_call;
    const bool stepped =
        signal == SIGTRAP && ((moved && !was_trap) || one.tracee.trapped_by_step());
    if (stepped && one.entering_handler) {
      seated(one).starts_at(ip);
    } else if (moved || (stepped && one.next && !one.next->repeats)) {
      retire(one, ip);
    }
    if (!stepped) {
      one.signal = signal;
      if (!one.thread.in_kernel()) seated(one).interrupted();
    }
    make_ready(one);
  }

  void retire(Followed& one, Address destination) {
    // The kernel can move a thread unasked, as it does out of a restartable sequence.
    if (!one.next || !one.next->can_lead_to(destination)) {
      ++result_.unexplained_jumps;
      seated(one).starts_at(destination);
      return;
    }
    ++result_.instructions;
    seated(one).steps_to(destination);
    if (one.next->reads_tsc) note_clock_reading(one);
  }

  void on_system_call_end(Followed& one) {
    if (!timeouts_.end_call(one.tracee)) return_from_system_call(one);
  }

  void return_from_system_call(Followed& one) {
    const Address ip = one.stopped_at;
    one.in_system_call = false;
    seated(one).starts_at(one.tracee.will_restart() ? Address{raw(ip) - system_call_size} : ip);
    maps_.update(one.tracee, one.thread, *one.program);
    if (one.tracee.called_clock_gettime()) note_clock_reading(one);
    if (one.tracee.called_prctl()) one.thread.renames(one.tracee.comm());
    make_ready(one);
  }

  void on_clone(Followed& parent) {
    const Tracee tracee(parent.tracee.event_thread());
    parent.tracee.run_to_system_call(0);
    const std::optional<pid_t> process = tracee.process();
    const auto early = early_.extract(tracee.id());
    if (!process) return;
    const bool is_thread = process != tracee.id();
    Thread& thread = seated(parent);
    const std::uint32_t id = recorded_id(tracee);
    Followed& child = follow(tracee, is_thread ? thread.spawns(id) : thread.forks(id));
    child.program =
        is_thread
            ? parent.program
            : std::make_shared<RealProgram>(parent.program->forked(tracee.id(), story_.now()));
    child.bits = parent.bits;
    child.newborn = true;
    if (early) handle(tracee.id(), early.mapped());
  }

  // A new thread's first stop, or the start or end of a stop by job control.
  void on_event_stop(Followed& one, int signal) {
    if (std::exchange(one.newborn, false)) {
      one.stopped_at = one.tracee.ip().value_or(Address{});
      one.thread.starts_at(one.stopped_at);
    }
    if (signal != SIGTRAP) return one.tracee.listen();
    if (one.in_system_call) return one.tracee.run_to_system_call(0);
    make_ready(one);
  }

  // The thread that called exec now has the leader's id.
  void on_exec(Followed& leader) {
    const pid_t caller = leader.tracee.event_thread();
    if (caller != leader.tracee.id() && followed_.contains(caller)) {
      seating_.vacate(leader.thread.tid());
      std::erase(ready_, leader.tracee.id());
      leader.thread = followed_.at(caller).thread;
      leader.signal = 0;
      timeouts_.forget(leader.tracee.id());
      timeouts_.forget(caller);
      followed_.erase(caller);
    }
    const Tid old_tid = seated(leader).tid();
    leader.thread.execs(leader.tracee.comm());
    if (leader.thread.tid() != old_tid) seating_.vacate(old_tid);
    begin_program(leader);
  }

  void begin_program(Followed& one) {
    one.program = std::make_shared<RealProgram>(RealProgram{one.tracee.id()});
    one.bits = one.tracee.bits();
    one.in_system_call = true;
    one.tracee.run_to_system_call(0);
  }

  void on_exit(Followed& one, int status) {
    const pid_t id = one.tracee.id();
    if (id == command_) result_.wait_status = status;
    seating_.vacate(seated(one).exits().tid());
    std::erase(ready_, id);
    timeouts_.forget(id);
    followed_.erase(id);
  }

  void make_ready(Followed& one) {
    const pid_t id = one.tracee.id();
    if (id != last_stepped_) return ready_.push_back(id);
    if (++slice_steps_ < steps_per_slice) return ready_.push_front(id);
    slice_steps_ = 0;
    if (!one.thread.in_kernel()) seated(one).interrupted();
    seating_.migrate_now_and_then(one.thread);
    ready_.push_back(id);
  }

  const Stepping& stepping_;
  Story& story_;
  Seating seating_;
  Timeouts timeouts_;
  WrittenFiles written_;
  MapWatcher maps_;
  std::unordered_map<pid_t, Followed> followed_;
  std::unordered_map<pid_t, int> early_;  // wait statuses that came before the parent's event
  std::deque<pid_t> ready_;               // stopped, and waiting for their turn
  pid_t command_ = 0;
  pid_t stepping_now_ = 0;
  pid_t last_stepped_ = 0;
  std::uint64_t slice_steps_ = 0;
  Stepped result_;
};

}  // namespace

Stepped step_command(const Stepping& stepping, const Options& options, Story& story) {
  return Stepper(stepping, options, story).run();
}

}  // namespace ptsb::synth
