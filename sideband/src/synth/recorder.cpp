#include "synth/recorder.hpp"

#include <algorithm>
#include <cstring>

#include "pevent/sample.hpp"
#include "synth/expected_text.hpp"
#include "synth/folder.hpp"

namespace ptsb::synth {
namespace {

constexpr std::uint64_t record_nanoseconds = 100;
constexpr std::size_t flow_batch = 4096;
constexpr std::uint32_t buffers_per_round = 64;

pevent::Writer open_writer(const Options& options, const std::optional<std::string>& folder,
                           Code& memory) {
  const pevent::WriterOptions form{.form = options.pipe ? pevent::Form::pipe : pevent::Form::file};
  if (!folder) return pevent::Writer::to_memory(memory, form);
  claim_folder_and_sysroot(*folder);
  return pevent::Writer::create(*folder + perf_data_name, form).value();
}

void sort_by_time(std::vector<Executed>& flow) {
  std::sort(flow.begin(), flow.end(),
            [](const Executed& a, const Executed& b) { return a.time < b.time; });
}

}  // namespace

Recorder::Recorder(const Options& options, Clock& clock, std::optional<std::string> folder)
    : options_(options),
      clock_(clock),
      session_(options),
      output_{.options = options, .sample_type = session_.layout(Source::trace).sample_type},
      folder_(std::move(folder)),
      writer_(open_writer(options, folder_, output_.perf_data)) {
  if (folder_) expected_ = pevent::support::OutputFile::create(*folder_ + expected_name).value();
}

void Recorder::begin(Session::Enabled enabled) {
  if (std::exchange(begun_, true)) return;
  session_.write_preamble(writer_, enabled);
  for (const auto& buffer : buffers_) write_id_index(*buffer);
}

std::shared_ptr<Buffer> Recorder::add_buffer(Cpu cpu, Tid tid) {
  // Read now and then, to free the buffers of threads that have ended.
  if (options_.mode == Mode::per_thread &&
      buffers_made_ % buffers_per_round == buffers_per_round - 1)
    read_buffers();
  auto buffer = std::make_shared<Buffer>(options_, clock_, folder_ ? nullptr : &output_.unseen);
  buffer->index = buffers_made_++;
  buffer->cpu = cpu;
  buffer->tid = tid;
  if (!folder_) output_.buffers.push_back({cpu, tid});
  if (begun_) write_id_index(*buffer);
  buffers_.push_back(buffer);
  return buffer;
}

pevent::SampleId Recorder::stamp(const Buffer& buffer, const TaskOnCpu& task, Source source) {
  clock_.pass_unless_held(record_nanoseconds);
  // Only time orders the records of different buffers.
  if (buffer.index != last_buffer_ && clock_.now() == last_time_) clock_.nudge();
  last_buffer_ = buffer.index;
  last_time_ = clock_.now();
  return {.pid = task.pid,
          .tid = task.tid,
          .time = last_time_,
          .cpu = task.cpu,
          .identifier = session_.id(source, buffer.index)};
}

void Recorder::announce_trace(Buffer& buffer, const TaskOnCpu& task) {
  buffer.tracer.packets().flush();
  collect(buffer);
  const std::uint64_t head = buffer.tracer.packets().head();
  const std::uint64_t window = window_size();
  if (window == 0 && head == buffer.announced && buffer.aux_flags == 0) return;
  pevent::Aux aux{buffer.announced, head - buffer.announced, std::exchange(buffer.aux_flags, 0)};
  // Of a buffer that is overwritten, the kernel gives the write position and the whole size.
  if (window != 0) aux = {head % window, window, aux.flags | pevent::aux_flag::overwrite};
  buffer.announced = head;
  write(buffer, stamp(buffer, task, Source::trace), aux, Source::trace);
}

void Recorder::write_sample(Buffer& buffer, const TaskOnCpu& task, Address ip, bool in_kernel) {
  PacketWriter& packets = buffer.tracer.packets();
  packets.flush();
  const std::uint64_t begin = window_start(buffer);
  const pevent::Sample sample{
      .id = stamp(buffer, task, Source::sampling),
      .ip = ip,
      .aux = packets.bytes(begin, packets.head()),
      .misc = in_kernel ? pevent::misc_bit::kernel : pevent::misc_bit::user};
  if (buffer.loss != Loss::records) buffer.tracer.take_flow(begin, output_.executed);
  write(buffer, sample.id, sample, Source::sampling);
}

void Recorder::collect(Buffer& buffer) {
  const PacketWriter& packets = buffer.tracer.packets();
  if (window_size() == 0) {
    buffer.tracer.take_flow(0, output_.executed);
  } else if (packets.head() - packets.tail() >= 2 * window_size()) {
    buffer.tracer.discard_before(window_start(buffer));
  }
  if (output_.executed.size() >= flow_batch) flush_flow();
}

bool Recorder::is_full(Buffer& buffer) const {
  return window_size() == 0 && buffer.tracer.packets().head() - buffer.read >= options_.watermark;
}

void Recorder::read_buffers() {
  begin(Session::Enabled::at_once);
  copy_records(initial_records_, folder_ ? nullptr : &output_.initial_records);
  if (!std::exchange(initialized_, true)) writer_.write(pevent::FinishedInit{});
  for (const auto& buffer : buffers_) {
    copy_records(buffer->records, folder_ ? nullptr : &output_.buffers[buffer->index].records);
    if (window_size() != 0) continue;
    copy_trace(*buffer, buffer->read, buffer->announced, buffer->read);
    buffer->tracer.packets().discard_before(buffer->read);
  }
  writer_.write(pevent::FinishedRound{});
  if (writer_.failed()) writer_.finish().value();
  drop_unused_buffers();
}

void Recorder::take_snapshot() {
  read_buffers();
  for (const auto& buffer : buffers_) {
    const std::uint64_t head = buffer->tracer.packets().head();
    if (head == buffer->read) continue;
    // Once a buffer has wrapped perf copies all of it, and knows only the position within it.
    const bool wrapped = head > window_size();
    const std::uint64_t begin = wrapped ? window_start(*buffer) : buffer->read;
    copy_trace(*buffer, begin, head, begin % window_size());
    buffer->tracer.take_flow(wrapped ? begin : 0, output_.executed);
  }
  flush_flow();
  drop_unused_buffers();
}

Output Recorder::finish(bool has_live_threads) {
  read_buffers();
  // An empty round tells a reader that the pipe ends on purpose, although threads are alive.
  if (options_.pipe && has_live_threads) writer_.write(pevent::FinishedRound{});
  if (!options_.pipe) {
    session_.write_features(writer_, files_.build_ids());
    writer_.set_features({.bpf_programs = files_.bpf_programs()});
  }
  output_.files = files_.tree();
  flush_flow();
  if (expected_) expected_->flush().value();
  if (folder_) write_tree(*folder_, output_.files);
  // perf.data comes last, so that a folder which has it is whole.
  if (expected_) expected_->commit().value();
  writer_.finish().value();
  for (const auto& buffer : buffers_) buffer->tracer.abandon_flow();
  sort_by_time(output_.executed);
  sort_by_time(output_.unseen);
  return std::move(output_);
}

std::uint64_t Recorder::window_size() const {
  return std::max<std::uint64_t>(options_.snapshot_size, options_.sample_size);
}

std::uint64_t Recorder::window_start(Buffer& buffer) const {
  const std::uint64_t head = buffer.tracer.packets().head();
  return head - std::min(head, window_size());
}

void Recorder::write_id_index(const Buffer& buffer) {
  writer_.write(session_.id_index(buffer.index, buffer.cpu, buffer.tid));
}

void Recorder::copy_records(Code& records, Code* kept) {
  // These records are our own, so they need none of the checks that make frame() slower.
  pevent::Record record;
  for (pevent::Bytes rest = records; !rest.empty(); rest = rest.subspan(record.bytes.size())) {
    struct {
      pevent::RecordType type;
      std::uint16_t misc, size;
    } header{};
    std::memcpy(&header, rest.data(), sizeof header);
    record.type = header.type;
    record.bytes = rest.first(header.size);
    writer_.copy(record);
  }
  if (kept != nullptr) kept->insert(kept->end(), records.begin(), records.end());
  records.clear();
}

void Recorder::copy_trace(Buffer& buffer, std::uint64_t begin, std::uint64_t end,
                          std::uint64_t offset) {
  if (begin == end) return;
  const pevent::Bytes trace = buffer.tracer.packets().bytes(begin, end);
  writer_.write(pevent::Auxtrace{.offset = offset,
                                 .reference = raw(clock_.tsc()),
                                 .idx = buffer.index,
                                 .tid = options_.mode == Mode::per_cpu ? workload_ : buffer.tid,
                                 .cpu = buffer.cpu,
                                 .payload = trace});
  buffer.read = end;
  if (folder_) return;
  Code& kept = output_.buffers[buffer.index].trace;
  kept.insert(kept.end(), trace.begin(), trace.end());
}

void Recorder::drop_unused_buffers() {
  std::erase_if(buffers_, [](const std::shared_ptr<Buffer>& buffer) {
    return buffer.use_count() == 1 && buffer->read == buffer->tracer.packets().head();
  });
}

void Recorder::flush_flow() {
  if (!expected_) return;
  sort_by_time(output_.executed);
  std::string text;
  append_expected(text, output_.executed);
  expected_->write(text);
  if (expected_->failed()) expected_->flush().value();
  output_.executed.clear();
}

}  // namespace ptsb::synth
