#include "recorder/session.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <sstream>

#include "recorder/processes.hpp"

namespace ptsb::recorder {
namespace {

sigset_t set_of(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

Descriptor catch_signals() {
  sigset_t set = set_of({SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGABRT,
                         SIGPWR, SIGWINCH, SIGPIPE, SIGCHLD});
  for (int signal = SIGRTMIN; signal <= SIGRTMAX; ++signal) sigaddset(&set, signal);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  return own_descriptor(::signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
}

bool is_ignored(int signal) {
  struct sigaction action {};
  sigaction(signal, nullptr, &action);
  return action.sa_handler == SIG_IGN;
}

bool asks_to_end(int signal) {
  return signal == SIGINT || signal == SIGQUIT || signal == SIGTERM ||
         (signal == SIGHUP && !is_ignored(signal));
}

void pass_on(const signalfd_siginfo& caught, const Child& program) {
  const auto signal = static_cast<int>(caught.ssi_signo);
  // The terminal sends its signals to the program as well.
  const bool from_terminal =
      caught.ssi_code == SI_KERNEL && (signal == SIGINT || signal == SIGQUIT || signal == SIGWINCH);
  if (from_terminal || signal == SIGCHLD || signal == SIGPIPE) return;
  // A script's background jobs ignore SIGINT, yet scripts stop a recording with it.
  program.send(signal == SIGINT && is_ignored(signal) ? SIGTERM : signal);
}

std::string without_progress(const std::string& said) {
  std::istringstream lines(said);
  std::string rest;
  for (std::string line; std::getline(lines, line);) {
    if (!line.empty() && !line.starts_with("[ perf record:") && line != "Events enabled")
      rest += line + '\n';
  }
  return rest;
}

class Supervisor {
 public:
  explicit Supervisor(const Session& session) : session_(session) {}

  SessionEnd run() {
    // In a program that is loaded already, Linux puts an address filter on the first mapping that
    // fits, even if it holds no code. Otherwise loading comes first, to keep ptsb out of the trace.
    const auto start = session_.plan.has_filter ? start_unloaded : start_stopped;
    if (!session_.command.empty()) program_.emplace(start(session_.command));
    Child perf(start_perf(program_ ? program_->pid() : session_.pid));
    end_.began = await_answer(perf);
    if (end_.began) {
      if (program_) {
        follow_program(*program_, perf);
      } else {
        follow_process(perf);
      }
      // perf ends by the signal that stopped it, once it has written all.
      perf.send(SIGINT);
      const int status = perf.wait();
      end_.perf_failed = status != 0 && !(WIFSIGNALED(status) && WTERMSIG(status) == SIGINT);
    }
    end_.perf_said = without_progress(text_of(log_));
    return end_;
  }

 private:
  pid_t start_perf(pid_t traced) {
    Words command{session_.perf, "record"};
    command.insert(command.end(), session_.plan.options.begin(), session_.plan.options.end());
    command.insert(command.end(), {"-o", session_.output, "--control", "fd:0,1"});
    if (!session_.plan.names_cpus) command.insert(command.end(), {"-p", std::to_string(traced)});
    session_.say(shell_line(command));

    std::array ends{-1, -1};
    ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
    channel_ = own_descriptor(ends[0]);
    const Descriptor perfs_end = own_descriptor(ends[1]);
    // perf reads this only once it is tracing.
    const std::string_view question = session_.plan.can_ping ? "ping\n" : "enable\n";
    ::send(channel_.get(), question.data(), question.size(), 0);
    return start_tool(command, perfs_end, log_);
  }

  // Waits until a signal comes or `other` can be read. For the latter, the signal is 0.
  signalfd_siginfo next_signal(int other = -1) {
    std::array<pollfd, 2> waits{{{signals_.get(), POLLIN, 0}, {other, POLLIN, 0}}};
    signalfd_siginfo caught{};
    while (::read(signals_.get(), &caught, sizeof caught) < 0 && waits[1].revents == 0)
      ::poll(waits.data(), waits.size(), -1);
    return caught;
  }

  bool await_answer(Child& perf) {
    for (std::string answer; answer.find("ack\n") == std::string::npos;) {
      const signalfd_siginfo caught = next_signal(channel_.get());
      const auto signal = static_cast<int>(caught.ssi_signo);
      if (asks_to_end(signal)) {
        end_.wait_status = W_EXITCODE(0, signal);
        return false;
      }
      if (signal != 0) {
        if (program_) pass_on(caught, *program_);
        continue;
      }
      std::array<char, 256> text{};
      const ssize_t size = ::read(channel_.get(), text.data(), text.size());
      if (size <= 0) {
        perf.wait();
        return false;
      }
      answer.append(text.data(), static_cast<std::size_t>(size));
    }
    return true;
  }

  void follow_program(Child& program, Child& perf) {
    program.send(SIGCONT);
    bool has_warned = false;
    while (!program.ending()) {
      pass_on(next_signal(), program);
      if (!has_warned && perf.ending().value_or(0) != 0 && !program.ending()) {
        session_.say("perf has ended; the program goes on unrecorded");
        has_warned = true;
      }
    }
    end_.wait_status = program.wait();
  }

  void follow_process(Child& perf) {
    session_.say(fmt::format("recording process {} until it ends, or until Ctrl-C", session_.pid));
    // perf does not always see the end, as when a child lives on.
    const Descriptor process(static_cast<int>(::syscall(SYS_pidfd_open, session_.pid, 0)));
    if (!process && errno == ESRCH) return;
    while (!perf.ending()) {
      const auto signal = static_cast<int>(next_signal(process.get()).ssi_signo);
      if (signal == 0 || asks_to_end(signal)) return;
      if (signal == SIGUSR2 && session_.plan.is_ring) perf.send(signal);
    }
  }

  const Session& session_;
  Descriptor signals_ = catch_signals(), log_ = make_log(), channel_;
  std::optional<Child> program_;
  SessionEnd end_;
};

}  // namespace

SessionEnd run_session(const Session& session) { return Supervisor(session).run(); }

void allow_interruption() {
  const sigset_t set = set_of({SIGINT, SIGTERM});
  const timespec no_wait{};
  while (sigtimedwait(&set, nullptr, &no_wait) > 0) continue;
  pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
}

}  // namespace ptsb::recorder
