// Recording::open(): reads a perf.data and feeds its records and trace to a RecordingBuilder.
#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>

#include "file/pipe_end.hpp"
#include "perf/bpf_functions.hpp"
#include "perf/perf_header.hpp"
#include "perf/sched_switch.hpp"
#include "pevent/sample.hpp"
#include "sideband/recording_builder.hpp"

namespace ptsb {
namespace flow {
namespace {

bool has_switch_records(const pevent::Reader& reader) {
  return std::ranges::any_of(reader.events(), [](const pevent::Event& event) {
    return event.attr.has(pevent::attr_flag::context_switch);
  });
}

std::optional<pevent::TimeConv> clock_in(const pevent::Reader& reader) {
  const auto clock = reader.time_conv();
  return clock ? std::optional(*clock) : std::nullopt;
}

// One pass over a perf.data. It gives the sideband to a PerfInput, and collects the trace.
class PerfDataFeeder {
 public:
  using Chunks = std::map<BufferId, std::vector<TraceChunk>>;

  PerfDataFeeder(const pevent::Reader& reader, const pevent::IntelPtInfo& info, PerfInput& input,
                 PerfSetup setup)
      : reader_(reader),
        clock_(clock_in(reader)),
        input_(input),
        records_(
            reader_.records(pevent::Order::file, pevent::Views::fleeting_without_trace).value()),
        per_cpu_(info.per_cpu_mmaps != 0),
        is_snapshot_(info.snapshot_mode != 0) {
    setup.coverage = coverage_in(reader_, info);
    // The tracepoint fires earlier than the switch record is written, so only one of them is used.
    if (!has_switch_records(reader_)) {
      sched_switch_ = SchedSwitch::find(reader_);
      // The tracepoint's format is near the end of the file, so a cut file may have lost it.
      if (!sched_switch_ && info.switches == pevent::SwitchSource::tracepoint) {
        setup.coverage.records_switches = false;
      }
    }
    input_.set_up(std::move(setup));
  }

  Chunks feed() {
    for (const pevent::Record& record : records_) add(record);
    add_damage();
    input_.set_bpf_functions(std::move(bpf_.found));
    return std::move(chunks_);
  }

 private:
  void add(const pevent::Record& record) {
    if (reader_.form() == pevent::Form::pipe) pipe_end_.see(record);
    if (record.type == pevent::RecordType::auxtrace) return add_trace(record);
    if (record.type == pevent::RecordType::sample) return add_sample(record);
    if (record.type == pevent::RecordType::ksymbol || record.type == pevent::RecordType::bpf_event)
      bpf_.add(record);
    input_.add(record);
  }

  void add_trace(const pevent::Record& record) {
    const auto trace = pevent::parse<pevent::Auxtrace>(record);
    if (!trace) return input_.add_damage(trace.error());
    if (trace->tid != no_tid) input_.set_per_task();
    // perf numbers buffers as it makes them, which orders those that have the same tid.
    const BufferId buffer =
        per_cpu_ ? BufferId{.cpu = trace->cpu} : BufferId{.tid = trace->tid, .index = trace->idx};
    chunks_[buffer].push_back(
        {trace->payload, trace->offset, Tsc{trace->reference}, is_snapshot_, true});
  }

  void add_sample(const pevent::Record& record) {
    const bool is_switch = sched_switch_ && sched_switch_->describes(record);
    if (!is_switch && (record.layout.sample_type & pevent::sample_bit::aux) == 0) return;
    if (const auto parsed = pevent::parse(record, sample_); !parsed) {
      return input_.add_damage(parsed.error());
    }
    if (is_switch) input_.add_switch(record, sample_.id, sched_switch_->read(record, sample_));
    if (sample_.aux.empty()) return;
    const Time time = sample_.id.time;
    chunks_[input_.buffer_of(sample_.id)].push_back(
        {records_.stored(sample_.aux), 0, clock_ && time != Time{} ? clock_->to_tsc(time) : Tsc{},
         true, true});
  }

  void add_damage() {
    std::vector<pevent::Error> damage = reader_.damage();
    bool cut = reader_.lacks_records();
    if (const auto pipe_cut = pipe_end_.cut(); pipe_cut && !std::exchange(cut, true)) {
      damage.push_back(*pipe_cut);
    }
    if (const auto early = pipe_end_.early_end(); early && !cut) damage.push_back(*early);
    input_.add_file_damage(damage, cut);
  }

  const pevent::Reader& reader_;
  std::optional<pevent::TimeConv> clock_;
  PerfInput& input_;
  pevent::RecordStream records_;
  std::optional<SchedSwitch> sched_switch_;
  bool per_cpu_, is_snapshot_;
  Chunks chunks_;
  pevent::Sample sample_;
  pevent::PipeEnd pipe_end_;
  BpfFunctions bpf_{reader_.features()};
};

// A record's tick and buffer depend on the other records, so all are read as they were at first.
std::shared_ptr<const RecordLog> read_log_again(const pevent::Reader& reader) {
  Draft draft;
  PerfInput input(draft);
  PerfDataFeeder(reader, reader.intel_pt().value(), input, {}).feed();
  input.finish();
  put_in_order(draft.sideband);
  draft.log->note_effects(draft.sideband);
  return draft.log;
}

pevent::Result<Recording> build_from(const std::shared_ptr<const pevent::Reader>& file,
                                     const std::string& path, const CodeSearch& search) {
  const pevent::IntelPtInfo info = file->intel_pt().value();
  const pt_config processor = processor_in(*file, info);
  RecordingBuilder builder({&processor, clock_in(*file)});
  PerfSetup setup{.trace = trace_settings_in(*file, info),
                  .facts = code_facts_in(*file, path),
                  .file = file,
                  .read_log = [file] { return read_log_again(*file); }};
  for (const auto& [id, chunks] :
       PerfDataFeeder(*file, info, perf_input_of(builder), std::move(setup)).feed()) {
    const BufferIndex buffer = info.per_cpu_mmaps != 0 ? builder.add_cpu_buffer(id.cpu)
                                                       : builder.add_thread_buffer(id.tid);
    for (const TraceChunk& chunk : chunks) builder.add_trace(buffer, chunk);
  }
  return builder.build(search);
}

}  // namespace
}  // namespace flow

pevent::Result<Recording> Recording::open(const std::string& path, const CodeSearch& search) try {
  namespace fs = std::filesystem;
  std::string file = path;
  CodeSearch where = search;
  std::error_code ignored;
  const fs::file_status inside = fs::status(fs::path(path) / "perf.data", ignored);
  if (path != "-" && fs::exists(inside) && !fs::is_other(inside)) {
    file = fs::path(path) / "perf.data";
    const fs::path sysroot = fs::path(path) / "sysroot";
    if (where.sysroot.empty() && where.more_sysroots.empty() && fs::is_directory(sysroot, ignored))
      where.sysroot = sysroot;
  }
  const auto reader = std::make_shared<const pevent::Reader>(pevent::Reader::open(file).value());
  return flow::build_from(reader, file, where);
} catch (const pevent::Exception& failure) {
  return failure.error();
}

}  // namespace ptsb
