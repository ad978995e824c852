#include "report/end/outcome.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <map>

#include "report/disassembly.hpp"
#include "report/end/own_code.hpp"

namespace ptsb::report {
namespace {

using State = Outcome::State;

constexpr std::uint32_t sigreturn_call = 15, exit_call = 60, kill_call = 62, tkill_call = 200,
                        exit_group_call = 231, tgkill_call = 234;

bool has_kernel_frame(const ThreadEnd& end, std::string_view prefix) {
  return std::ranges::any_of(
      std::span(end.stack).subspan(user_part(end.stack).size()),
      [&](const Frame& frame) { return frame.function->name.starts_with(prefix); });
}

// How the thread last entered the kernel, if the kernel was traced and it is still there.
const Frame* kernel_entry(const ThreadEnd& end) {
  const std::size_t user_frames = user_part(end.stack).size();
  return user_frames != 0 && user_frames < end.stack.size() ? &end.stack[user_frames] : nullptr;
}

bool is_in_user_code(const ThreadEnd& end) {
  return !end.stack.empty() && user_part(end.stack).size() == end.stack.size();
}

bool is_in_system_call(const ThreadEnd& end) {
  const Frame* const entry = kernel_entry(end);
  return entry != nullptr ? entry->origin == Frame::Kind::system_call
                          : end.ending == Ending::far_call && !end.stopped_before;
}

// pthread_kill ends with another system call, which unblocks signals.
bool sends_signal(const ThreadEnd& end, const StackWriter& writer) {
  const auto is_made = [&](std::uint32_t call) { return end.system_call == call; };
  return is_in_system_call(end) &&
         (std::ranges::any_of(std::array{kill_call, tkill_call, tgkill_call}, is_made) ||
          OwnCode(end.stack, writer).is_in({"*pthread_kill*"}));
}

// A core file's signal may have been sent from outside, at any instruction.
bool can_cause(const FaultRisk& risk, int signal) {
  return risk.is_possible &&
         (signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE);
}

bool may_fault(const std::optional<Step>& step) {
  return step && fault_risk_of(step->bytes, step->mode).is_possible;
}

bool is_breakpoint(const CodePoint& point) {
  constexpr std::uint8_t int3 = 0xcc;
  return point.file != nullptr && std::ranges::count(point.file->read(point.offset, 1), int3) != 0;
}

bool is_handler(const Frame& frame) { return frame.origin == Frame::Kind::signal; }

bool aborts(const OwnCode& code) { return code.is_under({"abort", "__GI_abort"}); }

bool raises_signal(const OwnCode& code) {
  return aborts(code) || code.is_under({"raise", "gsignal", "__GI_raise"});
}

// The trace has no registers, but the code before a call may load the argument.
int signal_raised(const OwnCode& code) {
  constexpr std::uint8_t mov_edi = 0xbf, size = 5;
  if (aborts(code)) return SIGABRT;
  const CodePoint& call = code.point();
  if (call.file == nullptr || call.offset < size) return 0;
  const Bytes bytes = call.file->read(call.offset - size, size);
  const bool loads = bytes.size() == size && bytes[0] == mov_edi && bytes[1] < NSIG &&
                     std::ranges::count(bytes.subspan(2), 0) == size - 2;
  return loads ? bytes[1] : 0;
}

// Works out one thread's outcome from its own end.
class Judge {
 public:
  Judge(const ThreadEnd& end, const StackWriter& writer)
      : end_(end),
        writer_(writer),
        code_(end.stack, writer),
        outcome_{.end = &end, .is_bystander = end.place.thread.tid == Tid{0}} {}

  Outcome outcome() && {
    if (end_.stack.empty()) {
      outcome_.words = "has no trace that could be decoded";
    } else if (!judge_handled_signal() && !judge_fault()) {
      judge_rest();
    }
    return std::move(outcome_);
  }

  // For one of several threads that were interrupted as their process died.
  Outcome as_stopped() && {
    outcome_.signal = fault_risk_of(end_.stopped_before->bytes, end_.stopped_before->mode).signal;
    set(State::stopped, "crashed or was killed {}: it stopped before {}, which can fault{}",
        code_.words(), instruction_words(*end_.stopped_before), with_signal());
    return std::move(outcome_);
  }

  // For a thread that called kill as its process died.
  Outcome as_sender() && {
    set(State::signalled, "sent a signal {}, and its process died", code_.words());
    return std::move(outcome_);
  }

 private:
  template <class... Arguments>
  void set(State state, fmt::format_string<Arguments...> form, Arguments&&... arguments) {
    outcome_.state = state;
    outcome_.words = fmt::format(form, std::forward<Arguments>(arguments)...);
  }

  [[nodiscard]] std::string with_signal() const {
    return outcome_.signal != 0 ? " with " + signal_name(outcome_.signal) : "";
  }

  // True if this is sure to have been a fault. `stop` is a ThreadEnd or a HandledFault.
  bool judge_stop(const auto& stop, const OwnCode& code, Address next, int core_signal) {
    if (stop.next_unmapped) {
      outcome_.signal = SIGSEGV;
      set(State::crashed, "crashed{} {}: it {}", with_signal(), code.words(),
          unmapped_words(stop.ending, next));
      return true;
    }
    if (!stop.stopped_before) return false;
    const FaultRisk risk = fault_risk_of(stop.stopped_before->bytes, stop.stopped_before->mode);
    const bool core_says_fault = can_cause(risk, core_signal);
    if (!risk.is_certain && !core_says_fault) return false;
    outcome_.signal = core_says_fault ? core_signal : risk.signal;
    set(State::crashed, "crashed{} {}: it faulted on {}", with_signal(), code.words(),
        instruction_words(*stop.stopped_before));
    return true;
  }

  void set_breakpoint(const OwnCode& code) {
    outcome_.signal = SIGTRAP;
    set(State::crashed, "crashed{} {}: it ran a breakpoint instruction", with_signal(),
        code.words());
  }

  void set_raised(const OwnCode& code, int signal) {
    outcome_.signal = signal;
    set(State::signalled, "raised {} {}", signal != 0 ? signal_name(signal) : "a signal",
        code.words());
  }

  [[nodiscard]] OwnCode code_below(std::size_t frames) const {
    return {std::span(end_.stack).first(std::min(frames, end_.stack.size())), writer_};
  }

  // The first signal handler from this frame on, or the size of the stack.
  [[nodiscard]] std::size_t handler_from(std::size_t frame) const {
    while (frame < end_.stack.size() && !is_handler(end_.stack[frame])) ++frame;
    return std::min(frame, end_.stack.size());
  }

  [[nodiscard]] int last_signal() const {
    return end_.signal != 0 ? end_.signal : raises_signal(code_) ? signal_raised(code_) : 0;
  }

  // The handler may itself have been what failed.
  [[nodiscard]] bool ends_in_fault() const {
    return is_in_user_code(end_) && (end_.next_unmapped || (may_fault(end_.stopped_before) &&
                                                            (end_.exited || end_.signal != 0)));
  }

  // True if the outcome is that of a signal whose handler the thread never left.
  bool judge_handled_signal() {
    std::size_t handler = handler_from(1);
    const std::size_t faulted =
        std::min(end_.fault ? end_.fault->frames : SIZE_MAX, end_.stack.size());
    while (handler < faulted && !judge_own_signal(code_below(handler), handler))
      handler = handler_from(handler + 1);
    if (handler < faulted) {
      add_handler(handler, *end_.stack[handler].function);
    } else if (!end_.fault) {
      judge_signal_raised_again();
    } else if (judge_handled_fault(*end_.fault)) {
      add_handler(faulted, *end_.fault->handler);
    }
    return outcome_.state != State::unknown;
  }

  // Such a signal is held back until its handler returns.
  void judge_signal_raised_again() {
    const std::size_t handler = handler_from(1);
    if (handler == end_.stack.size() || end_.system_call != sigreturn_call || !end_.reaches_exit)
      return;
    if (const OwnCode code = code_below(handler); raises_signal(code)) {
      set_raised(code, signal_raised(code));
    } else {
      set(State::stopped, "got a signal {}", code.words());
    }
    add_handler(handler, *end_.stack[handler].function);
  }

  bool judge_own_signal(const OwnCode& code, std::size_t handler) {
    if (aborts(code)) {
      set_raised(code, SIGABRT);
    } else if (is_breakpoint(end_.stack[handler - 1].at)) {
      set_breakpoint(code);
    }
    return outcome_.state != State::unknown;
  }

  bool judge_handled_fault(const HandledFault& fault) {
    const OwnCode code = code_below(fault.frames);
    // A core file tells of the last signal, which is the first only if no other came between.
    const bool is_only_signal =
        !ends_in_fault() && handler_from(fault.frames + 1) == end_.stack.size();
    if (judge_stop(fault, code, fault.next, is_only_signal ? end_.signal : 0)) return true;
    const bool is_fault = may_fault(fault.stopped_before);
    if (!is_fault && ends_in_fault()) return false;
    // A handler that is simply running as the trace ends tells of no trouble.
    if (!end_.exited && last_signal() == 0 && !is_in_system_call(end_) && !end_.next_unmapped)
      return false;
    set(State::stopped, "got a signal {}: {} stopped it before {}", code.words(),
        is_fault ? "a fault or an interrupt" : "an interrupt",
        fault.stopped_before ? instruction_words(*fault.stopped_before) : hex(raw(fault.next)));
    return true;
  }

  // What came of the handler in this frame.
  void add_handler(std::size_t frame, const Function& handler) {
    std::string& words = outcome_.words;
    words += fmt::format(". Its signal handler, {}, then ran", writer_.function_text(handler.name));
    if (const std::size_t next = handler_from(frame + 1); next < end_.stack.size())
      words += fmt::format(", got another signal {},", code_below(next).words());
    if (end_.next_unmapped && is_in_user_code(end_)) {
      outcome_.state = State::crashed;
      words += fmt::format(" and crashed {}: it {}", code_.words(),
                           unmapped_words(end_.ending, *end_.next));
      return;
    }
    words += " and ended " + code_.words();
    if (ends_in_fault()) words += ", before " + instruction_words(*end_.stopped_before);
    if (const int signal = last_signal(); signal != 0) words += ", with " + signal_name(signal);
  }

  bool judge_fault() {
    if (is_in_user_code(end_) &&
        judge_stop(end_, code_, end_.next.value_or(Address{}), end_.signal)) {
      if (end_.fault_address && !end_.next_unmapped &&
          (end_.signal == SIGSEGV || end_.signal == SIGBUS))
        outcome_.words += ", for the address " + hex(raw(*end_.fault_address));
      return true;
    }
    const Frame* const entry = kernel_entry(end_);
    const bool is_killed =
        has_kernel_frame(end_, "get_signal") && has_kernel_frame(end_, "do_exit");
    if (entry != nullptr && entry->function->name.starts_with("asm_exc_") && is_killed) {
      outcome_.signal = end_.signal;
      set(State::crashed, "crashed{} {}: it entered the kernel at {}", with_signal(), code_.words(),
          writer_.function_text(entry->function->name));
    } else if (ends_in_breakpoint()) {
      set_breakpoint(code_);
    } else if (is_in_system_call(end_) && raises_signal(code_)) {
      set_raised(code_, end_.signal != 0 ? end_.signal : signal_raised(code_));
    }
    return outcome_.state != State::unknown;
  }

  [[nodiscard]] bool ends_in_breakpoint() const {
    return end_.ending == Ending::far_call && !end_.stopped_before &&
           is_breakpoint(end_.stack.back().at);
  }

  [[nodiscard]] bool has_called_exit() const {
    if (has_kernel_frame(end_, "do_exit")) return !has_kernel_frame(end_, "get_signal");
    return is_in_system_call(end_) &&
           (end_.system_call == exit_call || end_.system_call == exit_group_call ||
            code_.is_under({"_exit", "_Exit", "__GI__exit"}));
  }

  void judge_rest() {
    const Time time = end_.place.time;
    const auto when = [&](std::string_view word) {
      return time != Time{} ? fmt::format("{} {}", word, seconds(time)) : "";
    };
    if (end_.gap && is_loss(end_.gap->cause) && end_.cycle.empty() &&
        end_.gap->cause != GapCause::kernel_missing) {
      set(State::unknown, "was last seen {}, before a gap ({})", code_.words(),
          name(end_.gap->cause));
    } else if (has_called_exit()) {
      set(State::exited, "exited{}{}", when(" at"), code_.has_line() ? ", " + code_.words() : "");
    } else if (user_part(end_.stack).empty() && has_kernel_frame(end_, "__switch_to")) {
      set(State::waiting, "was switched out{}", when(" at"));
      outcome_.is_bystander = true;
    } else if (!is_in_system_call(end_) || end_.system_call == sigreturn_call) {
      set(State::running, "was {} {}",
          end_.cycle.empty()    ? "running"
          : end_.cycle_recurses ? "in endless recursion"
                                : "in an endless loop",
          code_.words());
    } else {
      set(State::waiting, "was waiting {}{}", code_.words(), when(", since"));
      outcome_.waits_for_lock =
          code_.is_in({"*mutex_lock*", "*mutex_timedlock*", "*lll_lock_wait*", "*rwlock_*lock*",
                       "*[mM]utex::lock*", "*lock_contended*"});
    }
    if (end_.signal != 0) {
      outcome_.signal = end_.signal;
      set(State::signalled, "got {} while it {}", signal_name(end_.signal),
          std::string(outcome_.words));
    }
  }

  const ThreadEnd& end_;
  const StackWriter& writer_;
  OwnCode code_;
  Outcome outcome_;
};

bool ends_process(const Outcome* outcome) {
  const ThreadEnd& end = *outcome->end;
  return outcome->state == State::exited &&
         (is_in_user_code(end) ? end.system_call != exit_call
                               : has_kernel_frame(end, "do_group_exit"));
}

// A process that died without calling exit was killed by a signal. If that came from a fault, the
// thread that made it stopped first, and the kernel then interrupted those that were running. So
// did one that sent the signal.
void blame_first_to_stop(std::span<Outcome* const> process, const StackWriter& writer) {
  Time last_stop{};
  for (const Outcome* one : process) {
    const ThreadEnd& end = *one->end;
    if (one->state >= State::stopped || ends_process(one) || !end.exited) return;
    last_stop = std::max(last_stop, end.place.time);
  }
  for (Outcome* one : process) {
    const ThreadEnd& end = *one->end;
    const bool was_on_cpu = !end.left_cpu || *end.left_cpu >= last_stop;
    if (!end.reaches_exit || !is_in_user_code(end)) continue;
    if (sends_signal(end, writer)) {
      *one = Judge(end, writer).as_sender();
      return;
    }
    if (was_on_cpu && may_fault(end.stopped_before)) {
      *one = Judge(end, writer).as_stopped();
      return;
    }
  }
  Outcome& last = *process.back();
  if (last.state == State::waiting && !last.waits_for_lock && last.end->reaches_exit &&
      is_in_user_code(*last.end))
    last.words += ". Its process then ended with no call of exit seen, as when a signal kills it";
}

}  // namespace

std::string_view name(Outcome::State state) {
  static constexpr std::array names{"unknown", "exited",  "waiting",   "running",
                                    "called",  "stopped", "signalled", "crashed"};
  return names.at(raw(state));
}

std::string signal_name(int signal) {
  const char* const name = ::sigabbrev_np(signal);
  return name != nullptr ? std::string("SIG") + name : fmt::format("signal {}", signal);
}

std::string unmapped_words(Ending ending, Address next) {
  const bool calls = ending == Ending::call || ending == Ending::indirect_call;
  return fmt::format("{} {}, where no code is mapped",
                     ending == Ending::ret ? "returned to"
                     : calls               ? "called"
                                           : "jumped to",
                     hex(raw(next)));
}

std::string instruction_words(const Step& step) {
  return fmt::format("`{}` at {}", disassemble(step.bytes, step.at.address, step.mode),
                     hex(raw(step.at.address)));
}

std::vector<Outcome> outcomes_of(std::span<const ThreadEnd> ends, const StackWriter& writer) {
  std::vector<Outcome> all;
  all.reserve(ends.size());
  std::map<Pid, std::vector<Outcome*>> processes;
  for (const ThreadEnd& end : ends) {
    processes[end.place.thread.pid].push_back(&all.emplace_back(Judge(end, writer).outcome()));
  }
  for (const auto& [pid, threads] : processes) {
    blame_first_to_stop(threads, writer);
    if (std::ranges::none_of(threads, ends_process)) continue;
    for (Outcome* one : threads)
      one->is_bystander = one->state < State::stopped && !ends_process(one);
  }
  return all;
}

Outcome outcome_at_call(const ThreadEnd& end, const StackWriter& writer) {
  const Step* const call = end.calls.empty() ? nullptr : &end.calls.back();
  const Function& callee = call != nullptr ? *call->callee : *end.stack.back().function;
  const bool is_inlined = call != nullptr && call->kind == Frame::Kind::inlined;
  const bool is_jump = end.stack.back().jumped_from.file != nullptr && !is_inlined;
  const std::span<const Frame> callers =
      std::span(end.stack).first(end.stack.size() - (is_inlined ? 0 : 1));
  std::string words = "last called " + writer.function_text(callee.name);
  if (end.place.time != Time{}) words += " at " + seconds(end.place.time);
  if (is_jump) {
    words += ", in " + writer.where(end.stack.back().jumped_from);
  } else if (const OwnCode code(callers, writer); !code.words().empty() && !is_inlined) {
    words += ", " + code.words();
  }
  return {&end, State::called, std::move(words)};
}

// Of two that are as telling, the later one leads. A wait for a lock tells more than other waits;
// of those, the lowest id leads, so that the order does not depend on a race.
const Outcome& leading(std::span<const Outcome> all) {
  return *std::ranges::max_element(all.rbegin(), all.rend(), {}, [](const Outcome& one) {
    return std::tuple(!one.is_bystander, one.state,
                      one.waits_for_lock ? ~raw(one.end->place.thread.tid) : 0);
  });
}

}  // namespace ptsb::report
