// The simulated kernel's view of a thread and of its process.
#pragma once

#include <array>

#include "synth/event_context.hpp"
#include "synth/recorder.hpp"

namespace ptsb::synth {

struct Process {
  struct Range {
    Address begin{}, end{};
  };

  std::shared_ptr<Memory> memory = std::make_shared<Memory>();  // shared after vfork
  std::vector<Task*> threads{};
  std::array<Range, 4> filters{};  // where each of Options::filters lies in this process
};

// Where a thread is, in user code or in one entry into the kernel.
struct Frame {
  std::optional<Address> ip{};
  std::vector<Address> calls{};  // where returns will lead
};

struct Task {
  Pid pid{};
  Tid tid{};
  std::string comm{};
  std::shared_ptr<Process> process{};
  Cpu cpu{};  // that it runs on, or will next
  bool exited = false;

  std::vector<Frame> frames{};       // user code first; any more are in the kernel
  std::vector<Frame> signalled{};    // what signals have interrupted
  std::optional<Frame> fallback{};   // where the open transaction aborts to
  std::uint32_t transactions = 0;    // nested
  std::shared_ptr<Buffer> buffer{};  // per thread
  EventContext events{};             // unless tracing is CPU-wide

  [[nodiscard]] bool idle() const { return tid == Tid{0}; }
  [[nodiscard]] bool in_kernel() const { return frames.size() > 1; }
  [[nodiscard]] Frame& frame() { return frames.back(); }
  [[nodiscard]] Frame& user() { return frames.front(); }
  [[nodiscard]] TaskOnCpu ids() const { return {pid, tid, cpu}; }
};

}  // namespace ptsb::synth
