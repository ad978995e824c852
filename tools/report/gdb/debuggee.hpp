// The recorded process that gdb is shown.
#pragma once

#include "report/gdb/history.hpp"

namespace ptsb::report::gdb {

struct DebuggeeOptions {
  FlowOptions flow;
  std::uint64_t instructions = 200'000;  // of each thread; at least 1
};

class Debuggee {
 public:
  struct Task {
    const ThreadEnd* end;
    ThreadStop stop;
    std::optional<History> history{};
  };

  // Takes the process with the most telling of `ends`. Throws if none has user code.
  Debuggee(const Recording& recording, const Symbols& symbols, std::vector<ThreadEnd> ends,
           DebuggeeOptions options);
  Debuggee(const Debuggee&) = delete;
  Debuggee& operator=(const Debuggee&) = delete;

  [[nodiscard]] Pid pid() const { return lead_->place.thread.pid; }
  [[nodiscard]] Mode mode() const { return mode_; }
  [[nodiscard]] const ProcessImage& image() const { return image_; }
  // The most telling comes first.
  std::span<Task> tasks() { return tasks_; }
  // Decodes it when it is first asked for.
  const History& history(Task& task);

  // These are whole lines for people.
  std::string opening();
  std::string gaps(Task& task, std::size_t most = SIZE_MAX);

 private:
  const ThreadEnd* choose_lead();

  Recording recording_;
  Symbols symbols_;
  std::vector<ThreadEnd> ends_;
  DebuggeeOptions options_;
  std::string headline_;
  const ThreadEnd* lead_;
  Mode mode_;
  ProcessImage image_;
  std::vector<Task> tasks_;
};

}  // namespace ptsb::report::gdb
