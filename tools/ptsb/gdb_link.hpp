// Connects the stub to gdb.
#pragma once

#include <csignal>
#include <optional>

#include "report/gdb/object_files.hpp"
#include "report/gdb/stub.hpp"
#include "support/descriptor.hpp"

namespace ptsb::cli {

// While it lives, no signal ends the program before it has removed its files. Ctrl-C is meant for
// gdb, and is dropped. Threads that are started meanwhile are covered too.
class SignalWatch {
 public:
  SignalWatch();
  SignalWatch(const SignalWatch&) = delete;
  SignalWatch& operator=(const SignalWatch&) = delete;
  ~SignalWatch();

  // Returns 0 once there is input, or else SIGTERM, SIGHUP or SIGCHLD.
  [[nodiscard]] int wait_for(int input) const;
  [[nodiscard]] const sigset_t& earlier_mask() const { return earlier_mask_; }

 private:
  sigset_t earlier_mask_{};
  pevent::support::Descriptor signals_;
};

// Until gdb hangs up, or until SIGTERM or SIGHUP. If gdb is a `child`, those make it quit instead,
// since it aborts if the stub is gone by then.
void serve_gdb(report::gdb::Stub stub, int input, int output, const SignalWatch& signals,
               std::optional<pid_t> child = {});

// Starts gdb, serves it, and returns its exit status.
int run_gdb(const std::string& program, const std::vector<std::string>& arguments,
            const report::gdb::Stub& stub, const report::gdb::TemporaryFolder& folder,
            const SignalWatch& signals);

}  // namespace ptsb::cli
