// A real thread under ptrace, and what /proc says about it.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "sideband/synth/options.hpp"

namespace ptsb::synth {

// A thread may be killed at any time. It then gives no answers, and its end is reported next.
class Tracee {
 public:
  // Starts a command, which first stops at its exec. Throws if ptrace is not allowed, or the
  // command cannot be run.
  static Tracee launch(const std::vector<std::string>& command, bool fixed_addresses);
  explicit Tracee(pid_t id) : id_(id) {}

  [[nodiscard]] pid_t id() const { return id_; }

  void step(int signal) const;
  void run_to_system_call(int signal) const;
  // Leaves it stopped by job control, until a SIGCONT.
  void listen() const;
  void kill() const;

  [[nodiscard]] std::optional<Address> ip() const;
  [[nodiscard]] unsigned bits() const;
  // The other thread in a fork, clone or exec event.
  [[nodiscard]] pid_t event_thread() const;
  // At the end of a system call.
  [[nodiscard]] bool will_restart() const;
  [[nodiscard]] bool called_prctl() const;
  [[nodiscard]] bool called_clock_gettime() const;
  // Whether it slept for a time, or waited until its timeout.
  [[nodiscard]] bool timed_out() const;
  // Where an mremap has left its memory.
  [[nodiscard]] std::optional<std::uint64_t> remapped_address() const;
  // For a SIGTRAP: whether stepping caused it, rather than the program.
  [[nodiscard]] bool trapped_by_step() const;

  // Fills the front of `buffer` with as much as is mapped, and returns that part.
  [[nodiscard]] pevent::Bytes read(Address address, std::span<std::uint8_t> buffer) const;
  // Empty if the thread is gone.
  [[nodiscard]] std::string proc_file(const char* name) const;
  [[nodiscard]] std::string comm() const;
  [[nodiscard]] std::optional<pid_t> process() const;
  [[nodiscard]] bool catches(int signal) const;
  // On a real CPU, or waiting for one.
  [[nodiscard]] bool is_runnable() const;
  // How often it has blocked, or stopped for us.
  [[nodiscard]] std::uint64_t times_off_cpu() const;

 private:
  enum class Register : std::uint8_t { rax = 10, orig_rax = 15, rip = 16, cs = 17 };

  [[nodiscard]] std::optional<long> peek(Register which) const;
  [[nodiscard]] long call_result() const;
  [[nodiscard]] std::optional<std::uint64_t> status_field(const std::string& name, int base) const;

  pid_t id_;
};

}  // namespace ptsb::synth
