// Starts the program and perf.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <optional>
#include <string>

#include "recorder/shell_words.hpp"
#include "support/descriptor.hpp"

namespace ptsb::recorder {

using pevent::support::Descriptor;

// Takes a system call's result, and moves it off the standard streams, which may be closed.
// Throws std::system_error if the call failed.
Descriptor own_descriptor(int number);

// The program could not be run.
struct NotRun : std::system_error {
  NotRun(int error, const Words& command);
  // As a shell has it.
  [[nodiscard]] int status() const { return code().value() == ENOENT ? 127 : 126; }
};

// A process that is killed unless it has been waited for.
class Child {
 public:
  explicit Child(pid_t pid) : pid_(pid) {}
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  [[nodiscard]] pid_t pid() const { return pid_; }
  void send(int signal) const;
  // Its wait status, if it has ended.
  std::optional<int> ending();
  int wait();

 private:
  pid_t pid_;
  std::optional<int> status_;
};

// Loads a program, and leaves it stopped before its first instruction. It has the streams, signal
// mask and ignored signals that this process began with. Throws NotRun.
pid_t start_stopped(const Words& command);
// The same, but it stops before it is loaded. If that fails, it says so and exits.
pid_t start_unloaded(const Words& command);

// Runs a tool in a session of its own, where the terminal's signals do not reach it. It gets SIGINT
// if this process dies. `channel` is its standard input and output, and `log` its standard error.
pid_t start_tool(const Words& command, const Descriptor& channel, const Descriptor& log);

// A file in memory, and all that has been written to it.
Descriptor make_log();
std::string text_of(const Descriptor& log);

// What a tool prints, on both streams.
std::string output_of(const Words& command);

// Ends this process as the one with this wait status ended, but leaves no core file.
[[noreturn]] void end_like(int wait_status);

}  // namespace ptsb::recorder
