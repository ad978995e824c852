// One run of perf beside a program. The program is not perf's child: perf attaches to it. So its
// streams, environment, signals and exit status are its own.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>

#include "recorder/plan.hpp"

namespace ptsb::recorder {

struct Session {
  Plan plan;
  std::string perf, output;  // their paths
  Words command{};           // to run; if there is none, `pid` is traced
  pid_t pid = 0;
  std::function<void(const std::string&)> say{};
};

struct SessionEnd {
  bool began = false;        // if not, the command has not run
  bool perf_failed = false;  // it ended by an error, or was killed
  std::string perf_said;     // but for its lines of progress
  // The command's wait status, or that of a signal that came before the recording began.
  std::optional<int> wait_status;
};

// Returns when the process has ended, or for `pid` when a signal asks for that. Signals that would
// end this process are passed to the command, and stay blocked afterwards. Throws NotRun.
SessionEnd run_session(const Session& session);

// Lets SIGINT and SIGTERM act again, but for those that have come already.
void allow_interruption();

}  // namespace ptsb::recorder
