// The ring buffers between kernel and `perf record`, and perf's reading of them into a recording.
#pragma once

#include "pevent/sideband_records.hpp"
#include "support/output_file.hpp"
#include "synth/files.hpp"
#include "synth/session.hpp"
#include "synth/tracer.hpp"

namespace ptsb::synth {

// The sideband and trace buffers of one CPU or one thread.
struct Ring {
  Ring(const Options& options, const Clock& clock, std::vector<Executed>* unseen)
      : tracer(options, clock, unseen) {}

  Tracer tracer;
  std::uint32_t index = 0;
  Cpu cpu = pevent::no_cpu;
  Tid tid = pevent::no_tid;
  Code records;
  std::uint64_t announced = 0;  // AUX records cover the trace up to here
  std::uint64_t read = 0;       // perf has it up to here
  std::uint64_t aux_flags = 0;  // for the next AUX record
  std::optional<Loss> loss;
  std::uint64_t lost_records = 0;
};

// The task and CPU that a record's trailer names.
struct Author {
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
  // The recorder forgets a ring once it is empty and no one else holds it.
  std::shared_ptr<Ring> add_ring(Cpu cpu, Tid tid);

  // perf names the first thread in every per-CPU buffer.
  void offer_workload(Tid tid) {
    if (workload_ == pevent::no_tid) workload_ = tid;
  }

  // Takes the time for one record, and gives its trailer.
  pevent::SampleId stamp(const Ring& ring, const Author& author, Source source);
  // `append` adds one record to the bytes that it is given.
  template <class Append>
  void write_with(Ring& ring, const Append& append) {
    if (!sideband_enabled_) return;
    if (ring.loss == Loss::records) {
      ++ring.lost_records;
      return;
    }
    append(ring.records);
    if (ring.records.size() >= records_watermark) read_rings();
  }
  template <class Body>
  void write(Ring& ring, const pevent::SampleId& id, const Body& body, Source source) {
    write_with(ring,
               [&](Code& out) { pevent::append(out, body, id, session_.layout(source)).value(); });
  }
  // A record that perf makes up for what was there before it.
  template <class Body>
  void write_initial(const Body& body) {
    const pevent::SampleId none{.pid = Pid{}, .tid = Tid{}, .cpu = Cpu{}};
    pevent::append(initial_records_, body, none, session_.layout(Source::trace)).value();
  }

  // For a ring whose tracer has stopped.
  void announce_trace(Ring& ring, const Author& author);
  void write_sample(Ring& ring, const Author& author, Address ip, bool in_kernel);
  // Collects the flow that the trace has confirmed, and drops trace that is overwritten.
  void collect(Ring& ring);
  [[nodiscard]] bool is_full(Ring& ring) const;

  void read_rings();
  // All tracers must have stopped.
  void take_snapshot();
  Output finish(bool has_live_threads);

 private:
  static constexpr std::size_t records_watermark = 0x40000;

  [[nodiscard]] std::uint64_t window_size() const;
  [[nodiscard]] std::uint64_t window_start(Ring& ring) const;
  void write_id_index(const Ring& ring);
  void copy_records(Code& records, Code* kept);
  void copy_trace(Ring& ring, std::uint64_t begin, std::uint64_t end, std::uint64_t offset);
  void drop_unused_rings();
  void flush_flow();

  const Options& options_;
  Clock& clock_;
  Session session_;
  Files files_;
  Output output_;
  std::optional<std::string> folder_;
  std::optional<pevent::support::OutputFile> expected_;
  pevent::Writer writer_;
  std::vector<std::shared_ptr<Ring>> rings_;
  std::uint32_t rings_made_ = 0;
  Tid workload_ = pevent::no_tid;
  Code initial_records_;
  std::uint32_t last_ring_ = 0;
  Time last_time_{};
  bool begun_ = false, initialized_ = false;
  bool sideband_enabled_ = true;
};

}  // namespace ptsb::synth
