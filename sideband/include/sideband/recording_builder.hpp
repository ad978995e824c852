// Makes a Recording from trace and sideband of any source. docs/own-sideband.md is the guide.
#pragma once

#include <intel-pt.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "pevent/time.hpp"
#include "sideband/recording.hpp"

struct perf_event_mmap_page;

namespace ptsb {

namespace flow {
class PerfInput;
PerfInput& perf_input_of(RecordingBuilder& builder);
}  // namespace flow

// The processor that wrote the trace, and its clocks.
struct Processor {
  // Its model and errata, clock ratios, MTC period and address filters. Copied; may be null.
  const pt_config* config = nullptr;
  // Turns a TSC into a Time; by default they are the same number. Without it, flow has no times.
  std::optional<pevent::TimeConv> clock = pevent::TimeConv{.time_mult = 1};
};

// The processor that this program runs on: its model, which gives the errata, and its clock ratios.
// The MTC period is taken from the `config` of an Intel PT event's perf_event_attr.
PTSB_EXPORT pt_config own_pt_config(std::uint64_t event_config = 0);

// The trace in a ring, oldest byte first. The arguments are as for RecordingBuilder::add_ring().
PTSB_EXPORT pevent::Result<std::vector<std::uint8_t>> unwrap_ring(Bytes ring, std::uint64_t head);

// A position in Recording::buffers().
enum class BufferIndex : std::uint32_t {};

// Bytes of trace, as they were read from a buffer in one go.
struct TraceChunk {
  Bytes bytes;
  // How many bytes the processor had written to the buffer before these. By default they follow
  // the chunk before. A larger offset says that trace was lost.
  std::optional<std::uint64_t> offset{};
  Tsc read_at{};          // when they were read, if that is known
  bool snapshot = false;  // the last bytes of a ring, which may repeat the end of the chunk before
  bool borrowed = false;  // they are not copied, and must outlive the Recording unchanged
};

// The point at which the processor had written `offset` bytes to a buffer.
struct TraceOffset {
  BufferIndex buffer{};
  std::uint64_t offset = 0;
};

// Before all trace.
inline constexpr std::monostate at_start;

// When a change took effect. One recording uses either times or offsets.
using When = std::variant<std::monostate, Time, Tsc, TraceOffset>;

// Executable memory. It replaces whatever was at [begin, end).
struct CodeMapping {
  Address begin{}, end{};
  std::string name{};        // a file's path, or any name that a CodeProvider knows
  std::uint64_t offset = 0;  // of `begin`, in the file
  std::string build_id{};    // raw bytes; with them, a file of another build is refused
  // `name` is a path on this machine, and that file is the code. It is not looked for in a sysroot
  // or checked against `build_id`, and it keeps its ELF symbols in the kernel's half too.
  bool is_local_file = false;
};

// Give the changes in the order in which they happened. The first call that is out of order, or
// that contradicts an earlier one, is the builder's error, and all later calls are ignored. The
// error names the call, by its function and its number from 1.
class PTSB_EXPORT RecordingBuilder {
 public:
  explicit RecordingBuilder(const Processor& processor = {});
  // For an Intel PT event on this machine, with own_pt_config() and the clock in its mapped page.
  // If the kernel offers none there, flow has no times.
  RecordingBuilder(std::uint64_t event_config, const perf_event_mmap_page& page);
  RecordingBuilder(RecordingBuilder&&) noexcept;
  RecordingBuilder& operator=(RecordingBuilder&&) noexcept;
  ~RecordingBuilder();

  // A recording has buffers of one kind.
  BufferIndex add_cpu_buffer(Cpu cpu);
  BufferIndex add_thread_buffer(Tid tid);
  void add_trace(BufferIndex buffer, const TraceChunk& chunk);
  // Copies a ring that began as zeros and overwrites itself, whether or not it has wrapped yet. The
  // trace must be stopped, and would go on at position `head`. A later reading may repeat this one.
  void add_ring(BufferIndex buffer, Bytes ring, std::uint64_t head, Tsc read_at = {});

  // A thread that is there from the start, and its process too. It may be added at any point.
  void add_thread(Pid pid, Tid tid, std::string_view comm = {});
  // A new process, with a copy of the parent's mappings. Its thread has the pid as its tid.
  void fork(const When& when, Tid parent, Pid child);
  // A new thread in the parent's process.
  void clone(const When& when, Tid parent, Tid child);
  // The process loses its mappings and its other threads.
  void exec(const When& when, Tid tid, std::string_view comm);
  void rename(const When& when, Tid tid, std::string_view comm);
  void exit(const When& when, Tid tid);
  // From now on the CPU runs this thread; no_tid is one that is not known.
  void switch_to(const When& when, Cpu cpu, Tid tid);

  // no_pid is the kernel, which has the upper half of every address space. Map code again whenever
  // its bytes change.
  void map(const When& when, Pid pid, const CodeMapping& mapping);
  void unmap(const When& when, Pid pid, Address begin, Address end);
  // Gives `pid` the code that the calling process has now. What is in no file is read from memory
  // while it is decoded. Each mapping counts from the start, or from when `mmaps` says that it
  // came: the read-only page and ring of an event with `mmap`, `write_backward`, `sample_id_all`
  // and the sample type PERF_SAMPLE_TIME.
  void map_own_code(Pid pid, const perf_event_mmap_page* mmaps = nullptr);

  // Bare perf records, in the order of the ring that held them. They are copied. Without `buffer`,
  // each record's CPU or tid says which buffer it belongs to. Records that cannot be read become
  // Recording::damage(). Of the changes above, add_thread(), map() and unmap() go with them.
  void add_perf_records(Bytes records, std::uint64_t sample_type,
                        std::optional<BufferIndex> buffer = {});
  // Every ring has been emptied once more. This orders perf records that have no times.
  void end_perf_round();

  // The error so far, if any.
  [[nodiscard]] pevent::Result<void> status() const;
  // Every call after this one is an error.
  [[nodiscard]] pevent::Result<Recording> build(const CodeSearch& search = {});

 private:
  friend flow::PerfInput& flow::perf_input_of(RecordingBuilder& builder);
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ptsb
