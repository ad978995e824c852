// What `perf record` does: it reads the kernel's buffers of records and trace, and writes them to a
// recording.
#pragma once

#include "pevent/sideband_records.hpp"
#include "support/output_file.hpp"
#include "synth/files.hpp"
#include "synth/session.hpp"
#include "synth/tracer.hpp"

namespace ptsb::synth {

// The trace buffer of one CPU or one thread, with the ring of perf records beside it.
struct Buffer {
  Buffer(const Options& options, const Clock& clock, std::vector<Executed>* unseen)
      : tracer(options, clock, unseen) {}

  Tracer tracer;
  std::uint32_t index = 0;
  Cpu cpu = pevent::no_cpu;
  Tid tid = pevent::no_tid;
  Code records;
  std::uint64_t announced = 0;  // AUX records cover the trace up to here
  std::uint64_t read = 0;       // perf has read the trace up to here
  std::uint64_t aux_flags = 0;  // for the next AUX record
  std::optional<Loss> loss;
  std::uint64_t lost_records = 0;
};

// The task and CPU that a record's trailer names.
struct TaskOnCpu {
  Pid pid{};
  Tid tid{};
  Cpu cpu{};
};

class Recorder {
 public:
  using Source = Session::Source;

  // With a folder, the recording goes there instead of into the Output.
  Recorder(const Options& options, Clock& clock, std::optional<std::string> folder);

  [[nodiscard]] const Session& session() const { return session_; }
  [[nodiscard]] Files& files() { return files_; }
  // Describes the events, once. The first process of a story decides how they are enabled.
  void begin(Session::Enabled enabled);
  void set_sideband_enabled(bool enabled) { sideband_enabled_ = enabled; }
  // The recorder forgets a buffer once it is empty and no one else holds it.
  std::shared_ptr<Buffer> add_buffer(Cpu cpu, Tid tid);

  // Sets the tid of per-CPU AUXTRACE records, for which perf takes the first thread.
  void offer_workload(Tid tid) {
    if (workload_ == pevent::no_tid) workload_ = tid;
  }

  // Advances the clock for one record, and gives its trailer.
  pevent::SampleId stamp(const Buffer& buffer, const TaskOnCpu& task, Source source);
  // `append` adds one record to the bytes that it is given.
  template <class Append>
  void write_with(Buffer& buffer, const Append& append) {
    if (!sideband_enabled_) return;
    if (buffer.loss == Loss::records) {
      ++buffer.lost_records;
      return;
    }
    append(buffer.records);
    if (buffer.records.size() >= records_watermark) read_buffers();
  }
  template <class Body>
  void write(Buffer& buffer, const pevent::SampleId& id, const Body& body, Source source) {
    write_with(buffer,
               [&](Code& out) { pevent::append(out, body, id, session_.layout(source)).value(); });
  }
  // A record that perf makes up for what was there before it.
  template <class Body>
  void write_initial(const Body& body) {
    const pevent::SampleId none{.pid = Pid{}, .tid = Tid{}, .cpu = Cpu{}};
    pevent::append(initial_records_, body, none, session_.layout(Source::trace)).value();
  }

  // Writes an AUX record for the trace since the last one. The tracer must have stopped.
  void announce_trace(Buffer& buffer, const TaskOnCpu& task);
  void write_sample(Buffer& buffer, const TaskOnCpu& task, Address ip, bool in_kernel);
  // Moves the instructions that packets now show into the expected flow, and drops trace that has
  // been overwritten.
  void collect(Buffer& buffer);
  [[nodiscard]] bool is_full(Buffer& buffer) const;

  void read_buffers();
  // All tracers must have stopped.
  void take_snapshot();
  Output finish(bool has_live_threads);

 private:
  static constexpr std::size_t records_watermark = 0x40000;

  // The window is what a snapshot or a sample holds of a buffer. Its size is 0 for a full trace.
  [[nodiscard]] std::uint64_t window_size() const;
  [[nodiscard]] std::uint64_t window_start(Buffer& buffer) const;
  void write_id_index(const Buffer& buffer);
  void copy_records(Code& records, Code* kept);
  void copy_trace(Buffer& buffer, std::uint64_t begin, std::uint64_t end, std::uint64_t offset);
  void drop_unused_buffers();
  void flush_flow();

  const Options& options_;
  Clock& clock_;
  Session session_;
  Files files_;
  Output output_;
  std::optional<std::string> folder_;
  std::optional<pevent::support::OutputFile> expected_;
  pevent::Writer writer_;
  std::vector<std::shared_ptr<Buffer>> buffers_;
  std::uint32_t buffers_made_ = 0;
  Tid workload_ = pevent::no_tid;
  Code initial_records_;
  std::uint32_t last_buffer_ = 0;
  Time last_time_{};
  bool begun_ = false, initialized_ = false;
  bool sideband_enabled_ = true;
};

}  // namespace ptsb::synth
