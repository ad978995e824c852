#include "synth/stepper/tracee.hpp"

#include <fcntl.h>
#include <sys/personality.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <fstream>
#include <sstream>

#include "support/descriptor.hpp"

namespace ptsb::synth {
namespace {

using pevent::support::Descriptor;

constexpr long ptrace_options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACECLONE |
                                PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_EXITKILL;

// Waits until it is traced, and sends back errno if the exec fails.
[[noreturn]] void become(char* const* arguments, bool fixed_addresses, int parent) {
  char go = 0;
  if (::read(parent, &go, 1) != 1) ::_exit(127);
  std::signal(SIGXFSZ, SIG_DFL);
  if (!fixed_addresses || ::personality(ADDR_NO_RANDOMIZE) != -1) ::execvp(arguments[0], arguments);
  const int error = errno;
  ::send(parent, &error, sizeof error, MSG_NOSIGNAL);
  ::_exit(127);
}

[[noreturn]] void give_up(pid_t child, const std::string& cause) {
  ::kill(child, SIGKILL);
  ::waitpid(child, nullptr, __WALL);
  throw std::runtime_error(cause);
}

}  // namespace

Tracee Tracee::launch(const std::vector<std::string>& command, bool fixed_addresses) {
#ifndef __x86_64__
  throw std::runtime_error("programs can be recorded only on x86-64");
#endif
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    throw pevent::Exception(pevent::support::system_error(command.front(), "start"));
  }
  Descriptor ours(ends[0]);
  Descriptor theirs(ends[1]);
  const pid_t child = ::fork();
  if (child < 0) throw pevent::Exception(pevent::support::system_error(command.front(), "start"));
  if (child == 0) {
    ours = Descriptor();
    become(arguments.data(), fixed_addresses, theirs.get());
  }
  theirs = Descriptor();

  if (::ptrace(PTRACE_SEIZE, child, nullptr, ptrace_options) != 0) {
    give_up(child, std::string("ptrace is not allowed here (") + std::strerror(errno) +
                       "), and recording a program needs it. In a container, allow it with "
                       "--cap-add=SYS_PTRACE; on a host, see /proc/sys/kernel/yama/ptrace_scope; "
                       "and leave any debugger or strace that follows children");
  }
  ::send(ours.get(), "", 1, MSG_NOSIGNAL);
  // Signals may stop it on the way to its exec.
  for (int status = 0; ::waitpid(child, &status, __WALL) == child && WIFSTOPPED(status);) {
    if (status >> 16 == PTRACE_EVENT_EXEC) return Tracee(child);
    ::ptrace(PTRACE_CONT, child, nullptr, long{status >> 16 == 0 ? WSTOPSIG(status) : 0});
  }
  int error = EINTR;
  const bool has_exited = ::recv(ours.get(), &error, sizeof error, MSG_DONTWAIT) >= 0;
  const std::string cause = command.front() + ": cannot run: " + std::strerror(error);
  if (!has_exited) give_up(child, cause);
  throw std::runtime_error(cause);
}

void Tracee::step(int signal) const { ::ptrace(PTRACE_SINGLESTEP, id_, nullptr, long{signal}); }

void Tracee::run_to_system_call(int signal) const {
  ::ptrace(PTRACE_SYSCALL, id_, nullptr, long{signal});
}

void Tracee::listen() const { ::ptrace(PTRACE_LISTEN, id_, nullptr, nullptr); }

void Tracee::kill() const { ::kill(id_, SIGKILL); }

std::optional<Address> Tracee::ip() const {
  const std::optional<long> value = peek(Register::rip);
  if (!value) return {};
  return Address{static_cast<std::uint64_t>(*value)};
}

unsigned Tracee::bits() const {
  constexpr long user32_selector = 0x23;
  return peek(Register::cs) == user32_selector ? 32 : 64;
}

pid_t Tracee::event_thread() const {
  unsigned long message = 0;
  ::ptrace(PTRACE_GETEVENTMSG, id_, nullptr, &message);
  return static_cast<pid_t>(message);
}

bool Tracee::will_restart() const {
  // sigreturn restores any value to rax, and marks that with -1.
  if (static_cast<int>(peek(Register::orig_rax).value_or(-1)) == -1) return false;
  const long result = call_result();
  // ERESTARTSYS, ERESTARTNOINTR, ERESTARTNOHAND and ERESTART_RESTARTBLOCK.
  return result == -512 || result == -513 || result == -514 || result == -516;
}

bool Tracee::called_prctl() const { return peek(Register::orig_rax) == (bits() == 32 ? 172 : 157); }

bool Tracee::called_clock_gettime() const {
  const long number = peek(Register::orig_rax).value_or(-1);
  return bits() == 32 ? number == 265 || number == 403 : number == 228;
}

bool Tracee::timed_out() const {
  struct TimedCall {
    long number, number32;
  };
  constexpr long none = -2;
  static constexpr TimedCall calls[] = {{35, 162},    // nanosleep
                                        {230, 267},   // clock_nanosleep
                                        {none, 407},  // clock_nanosleep_time64
                                        {219, 0},     // restart_syscall
                                        {7, 168},     // poll
                                        {271, 309},   // ppoll
                                        {none, 414},  // ppoll_time64
                                        {23, 142},    // select
                                        {270, 308},   // pselect6
                                        {none, 413},  // pselect6_time64
                                        {232, 256},   // epoll_wait
                                        {281, 319},   // epoll_pwait
                                        {441, 441},   // epoll_pwait2
                                        {208, 247}};  // io_getevents
  const long number = peek(Register::orig_rax).value_or(-1);
  const long result = call_result();
  // Locks give ETIMEDOUT; sockets, semaphores and sigtimedwait give EAGAIN; io_uring gives ETIME.
  if (result == -ETIMEDOUT || result == -EAGAIN || result == -ETIME) return number != -1;
  const bool narrow = bits() == 32;
  return result == 0 && std::ranges::any_of(calls, [&](const TimedCall& call) {
           return (narrow ? call.number32 : call.number) == number;
         });
}

std::optional<std::uint64_t> Tracee::remapped_address() const {
  const bool narrow = bits() == 32;
  if (peek(Register::orig_rax) != (narrow ? 163 : 25)) return {};
  // An error number lies in no mapping.
  const long value = peek(Register::rax).value_or(-1);
  return narrow ? static_cast<std::uint32_t>(value) : static_cast<std::uint64_t>(value);
}

bool Tracee::trapped_by_step() const {
  siginfo_t info{};
  ::ptrace(PTRACE_GETSIGINFO, id_, nullptr, &info);
  // The stop on entering a signal handler has the signal's own number as its code.
  return info.si_code == TRAP_TRACE || info.si_code == TRAP_BRKPT || info.si_code == SIGTRAP;
}

pevent::Bytes Tracee::read(Address address, std::span<std::uint8_t> buffer) const {
  // Whole aligned words never cross into a page that is not mapped.
  std::size_t filled = 0;
  while (filled < buffer.size()) {
    const std::uint64_t here = raw(address) + filled;
    const std::size_t skip = here % sizeof(long);
    errno = 0;
    const long word = ::ptrace(PTRACE_PEEKTEXT, id_, here - skip, nullptr);
    if (errno != 0) break;
    const std::size_t count = std::min(sizeof word - skip, buffer.size() - filled);
    std::memcpy(buffer.data() + filled, reinterpret_cast<const char*>(&word) + skip, count);
    filled += count;
  }
  return buffer.first(filled);
}

std::string Tracee::proc_file(const char* name) const {
  std::ostringstream text;
  text << std::ifstream("/proc/" + std::to_string(id_) + '/' + name).rdbuf();
  return text.str();
}

std::string Tracee::comm() const {
  std::string name = proc_file("comm");
  if (name.ends_with('\n')) name.pop_back();
  return name;
}

std::optional<pid_t> Tracee::process() const {
  const std::optional<std::uint64_t> id = status_field("Tgid", 10);
  if (!id) return {};
  return static_cast<pid_t>(*id);
}

bool Tracee::catches(int signal) const {
  return (status_field("SigCgt", 16).value_or(0) >> (signal - 1) & 1) != 0;
}

bool Tracee::is_runnable() const {
  // The state follows the name, which may hold any character.
  const std::string stat = proc_file("stat");
  const std::size_t name_end = stat.rfind(')');
  return name_end != std::string::npos && stat.compare(name_end, 3, ") R") == 0;
}

std::uint64_t Tracee::times_off_cpu() const {
  return status_field("voluntary_ctxt_switches", 10).value_or(0);
}

long Tracee::call_result() const {
  const long value = peek(Register::rax).value_or(0);
  return bits() == 32 ? static_cast<int>(value) : value;
}

std::optional<long> Tracee::peek(Register which) const {
  errno = 0;
  const long value = ::ptrace(PTRACE_PEEKUSER, id_, pevent::raw(which) * sizeof(long), nullptr);
  if (errno != 0) return {};
  return value;
}

std::optional<std::uint64_t> Tracee::status_field(const std::string& name, int base) const {
  const std::string status = proc_file("status");
  const std::size_t line = status.find('\n' + name + ':');
  if (line == std::string::npos) return {};
  return std::strtoull(status.c_str() + line + name.size() + 2, nullptr, base);
}

}  // namespace ptsb::synth
