#include "recorder/processes.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <array>
#include <cstdio>
#include <cstdlib>

namespace ptsb::recorder {
namespace {

struct SignalSettings {
  SignalSettings() noexcept {
    pthread_sigmask(SIG_BLOCK, nullptr, &mask);
    for (std::size_t at = 0; at < changed.size(); ++at)
      sigaction(changed[at], nullptr, &actions[at]);
  }

  void restore() const {
    for (std::size_t at = 0; at < changed.size(); ++at)
      sigaction(changed[at], &actions[at], nullptr);
    pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  }

  static constexpr std::array changed{SIGPIPE, SIGXFSZ, SIGCHLD};
  std::array<struct sigaction, changed.size()> actions{};
  sigset_t mask{};
};

// Taken before main() changes any.
const SignalSettings inherited_signals;

int checked(int result) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  return result;
}

pid_t fork_child() {
  // While it is ignored, no child can be waited for.
  std::signal(SIGCHLD, SIG_DFL);
  return checked(::fork());
}

// Returns only if it fails.
void become(Words command) {
  std::vector<char*> words;
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  ::execvp(words[0], words.data());
}

// An exec closes both ends of this pipe, and Linux signals the owner of the end that lasts longer.
// Unlike ptrace, that needs no right, works under a debugger, and leaves set-user-ID in force.
bool stop_after_exec() {
  std::array<int, 2> ends{};
  bool is_set = ::pipe2(ends.data(), O_CLOEXEC) == 0;
  for (const int end : ends) {
    is_set = is_set && ::fcntl(end, F_SETOWN, ::getpid()) == 0 &&
             ::fcntl(end, F_SETSIG, SIGSTOP) == 0 && ::fcntl(end, F_SETFL, O_ASYNC) == 0;
  }
  return is_set;
}

void await_stop(pid_t pid) {
  // WNOWAIT leaves a program that died instead to be waited for.
  siginfo_t change{};
  ::waitid(P_PID, static_cast<id_t>(pid), &change, WEXITED | WSTOPPED | WNOWAIT);
}

void unblock(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
}

}  // namespace

Descriptor own_descriptor(int number) {
  const Descriptor original(checked(number));
  return Descriptor(checked(::fcntl(original.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1)));
}

NotRun::NotRun(int error, const Words& command)
    : system_error(error, std::generic_category(), "cannot run " + shell_line({command.front()})) {}

Child::~Child() {
  send(SIGKILL);
  wait();
}

void Child::send(int signal) const {
  if (!status_) ::kill(pid_, signal);
}

std::optional<int> Child::ending() {
  if (int status = 0; !status_ && ::waitpid(pid_, &status, WNOHANG) == pid_) status_ = status;
  return status_;
}

int Child::wait() {
  int status = status_.value_or(0);
  if (!status_) ::waitpid(pid_, &status, 0);
  status_ = status;
  return status;
}

pid_t start_stopped(const Words& command) {
  std::array<int, 2> ends{};
  checked(::pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK));
  const Descriptor failure = own_descriptor(ends[0]), report = own_descriptor(ends[1]);
  const pid_t pid = fork_child();
  if (pid == 0) {
    inherited_signals.restore();
    if (stop_after_exec()) become(command);
    const int error = errno;
    ::_exit(::write(report.get(), &error, sizeof error) < 0 ? 2 : 1);
  }
  await_stop(pid);
  int error = 0;
  if (::read(failure.get(), &error, sizeof error) <= 0) return pid;
  const Child failed(pid);
  throw NotRun(error, command);
}

pid_t start_unloaded(const Words& command) {
  const pid_t pid = fork_child();
  if (pid == 0) {
    inherited_signals.restore();
    std::raise(SIGSTOP);
    become(command);
    const NotRun failure(errno, command);
    std::fprintf(stderr, "ptsb: %s\n", failure.what());
    ::_exit(failure.status());
  }
  await_stop(pid);
  return pid;
}

pid_t start_tool(const Words& command, const Descriptor& channel, const Descriptor& log) {
  const pid_t pid = fork_child();
  if (pid != 0) return pid;
  ::setsid();
  ::prctl(PR_SET_PDEATHSIG, SIGINT);
  ::dup2(channel.get(), STDIN_FILENO);
  ::dup2(channel.get(), STDOUT_FILENO);
  ::dup2(log.get(), STDERR_FILENO);
  // perf locks its buffers, and opens several files for each thread and CPU.
  for (const auto resource : {RLIMIT_MEMLOCK, RLIMIT_NOFILE}) {
    rlimit limit{};
    ::getrlimit(resource, &limit);
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(resource, &limit);
  }
  // The others stay blocked: one that is sent to every process of a service must not end perf
  // before the program.
  std::signal(SIGINT, SIG_DFL);
  for (const int signal : {SIGINT, SIGUSR2, SIGCHLD}) unblock(signal);
  become(command);
  std::perror(command.front().c_str());
  ::_exit(1);
}

Descriptor make_log() { return own_descriptor(::memfd_create("log", MFD_CLOEXEC)); }

std::string text_of(const Descriptor& log) {
  std::string text(
      static_cast<std::size_t>(checked(static_cast<int>(::lseek(log.get(), 0, SEEK_END)))), 0);
  text.resize(static_cast<std::size_t>(
      checked(static_cast<int>(::pread(log.get(), text.data(), text.size(), 0)))));
  return text;
}

std::string output_of(const Words& command) {
  const Descriptor log = make_log();
  Child(start_tool(command, log, log)).wait();
  return text_of(log);
}

void end_like(int wait_status) {
  if (WIFSIGNALED(wait_status)) {
    const int signal = WTERMSIG(wait_status);
    // A core of this process would replace the program's.
    ::prctl(PR_SET_DUMPABLE, 0);
    std::signal(signal, SIG_DFL);
    unblock(signal);
    std::raise(signal);
    // The first process of a container is not ended by its own signals.
    std::_Exit(128 + signal);
  }
  std::_Exit(WEXITSTATUS(wait_status));
}

}  // namespace ptsb::recorder
