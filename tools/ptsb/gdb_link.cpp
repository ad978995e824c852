#include "gdb_link.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <array>
#include <stdexcept>

#include "gdb_script.hpp"
#include "messages.hpp"
#include "report/gdb/packets.hpp"
#include "words.hpp"

namespace ptsb::cli {
namespace {

using pevent::support::Descriptor;

int checked_for_gdb(int result, std::string_view action) {
  if (result < 0) throw pevent::Exception(pevent::support::system_error("gdb", action));
  return result;
}

bool send_to_gdb(int output, std::string_view bytes) {
  for (ssize_t sent = 0; !bytes.empty(); bytes.remove_prefix(static_cast<std::size_t>(sent))) {
    sent = ::write(output, bytes.data(), bytes.size());
    if (sent <= 0) return false;
  }
  return true;
}

Descriptor listen_for_gdb(const std::string& path) {
  Descriptor socket(checked_for_gdb(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "connect"));
  sockaddr_un address{AF_UNIX, {}};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  checked_for_gdb(::bind(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address),
                  "connect");
  checked_for_gdb(::listen(socket.get(), 1), "connect");
  return socket;
}

pid_t start_gdb(std::vector<std::string> words, const sigset_t& mask) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  ::posix_spawnattr_setsigmask(&attributes, &mask);
  pid_t child = 0;
  const int error =
      ::posix_spawnp(&child, pointers[0], nullptr, &attributes, pointers.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  if (error != 0) {
    throw std::runtime_error("cannot start " + in_quotes(words[0]) + ": " +
                             std::generic_category().message(error) +
                             "; install gdb, or name it with --gdb");
  }
  return child;
}

// At SIGTERM, gdb 13 fails to detach, and aborts. Under nohup, it is the only way.
void end_gdb(pid_t gdb, int signal) {
  struct sigaction on_hangup {};
  ::sigaction(SIGHUP, nullptr, &on_hangup);
  ::kill(gdb, on_hangup.sa_handler == SIG_IGN ? signal : SIGHUP);
}

}  // namespace

SignalWatch::SignalWatch() {
  sigset_t watched;
  ::sigemptyset(&watched);
  for (const int signal : {SIGTERM, SIGHUP, SIGCHLD}) ::sigaddset(&watched, signal);
  signals_ = Descriptor(checked_for_gdb(::signalfd(-1, &watched, SFD_CLOEXEC), "watch signals"));
  // If it were ignored, there would be no exit status to wait for.
  std::signal(SIGCHLD, SIG_DFL);
  for (const int signal : {SIGINT, SIGQUIT, SIGPIPE}) ::sigaddset(&watched, signal);
  ::pthread_sigmask(SIG_BLOCK, &watched, &earlier_mask_);
}

// Ignoring a signal drops one that is pending.
SignalWatch::~SignalWatch() {
  for (const int signal : {SIGINT, SIGQUIT, SIGPIPE}) std::signal(signal, SIG_IGN);
  ::pthread_sigmask(SIG_SETMASK, &earlier_mask_, nullptr);
}

int SignalWatch::wait_for(int input) const {
  std::array<pollfd, 2> watched{{{signals_.get(), POLLIN, 0}, {input, POLLIN, 0}}};
  checked_for_gdb(::poll(watched.data(), watched.size(), -1), "wait");
  signalfd_siginfo signal{};
  if (watched[0].revents == 0 || ::read(signals_.get(), &signal, sizeof signal) < 0) return 0;
  return static_cast<int>(signal.ssi_signo);
}

void serve_gdb(report::gdb::Stub stub, int input, int output, const SignalWatch& signals,
               std::optional<pid_t> child) {
  report::gdb::Connection connection([&](std::string_view packet) -> std::optional<std::string> {
    try {
      return stub.answer(packet);
    } catch (const std::runtime_error& error) {
      say(error.what());
      return "E02";
    }
  });
  for (std::array<char, 4096> buffer{}; !stub.is_over();) {
    const int signal = signals.wait_for(input);
    if (signal == SIGTERM || signal == SIGHUP) {
      if (!child) return;
      end_gdb(*child, signal);
    }
    if (signal != 0) continue;
    const ssize_t size = ::read(input, buffer.data(), buffer.size());
    if (size <= 0 ||
        !send_to_gdb(output, connection.receive({buffer.data(), static_cast<std::size_t>(size)})))
      break;
  }
}

int run_gdb(const std::string& program, const std::vector<std::string>& arguments,
            const report::gdb::Stub& stub, const report::gdb::TemporaryFolder& folder,
            const SignalWatch& signals) {
  constexpr int killed_status = 128;
  folder.write("ptsb.py", gdb_script);
  // gdb inherits this. A path through it is short enough for a socket, and needs no quoting.
  const Descriptor handle(checked_for_gdb(::open(folder.path().c_str(), O_PATH), "connect"));
  const std::string home = "/proc/self/fd/" + std::to_string(handle.get());
  const Descriptor listener = listen_for_gdb(home + "/socket");

  std::vector<std::string> words{program, "-q"};
  if (const auto path = stub.program_path()) words.push_back("--se=" + *path);
  // After `finish`, gdb would print 0 for a returned value that it does not have.
  for (const char* setting :
       {"set auto-load off", "set sysroot", "set remotetimeout 3600", "set print finish off"})
    words.insert(words.end(), {"-iex", setting});
  words.insert(words.end(), {"-ix", home + "/ptsb.py", "-ex", "target remote " + home + "/socket",
                             "-ex", "python ptsb.open()"});
  words.insert(words.end(), arguments.begin(), arguments.end());
  const pid_t child = start_gdb(std::move(words), signals.earlier_mask());

  int status = 0;
  while (checked_for_gdb(::waitpid(child, &status, WNOHANG), "wait") == 0) {
    const int signal = signals.wait_for(listener.get());
    if (signal == 0) {
      const Descriptor link(
          checked_for_gdb(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC), "connect"));
      serve_gdb(stub, link.get(), link.get(), signals, child);
    }
    if (signal == SIGTERM || signal == SIGHUP) end_gdb(child, signal);
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : killed_status + WTERMSIG(status);
}

}  // namespace ptsb::cli
