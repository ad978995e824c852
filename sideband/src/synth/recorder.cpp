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
constexpr std::uint32_t rings_per_round = 64;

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
  for (const auto& ring : rings_) write_id_index(*ring);
}

std::shared_ptr<Ring> Recorder::add_ring(Cpu cpu, Tid tid) {
  // Threads that end before their buffer fills must not pile up.
  if (options_.mode == Mode::per_thread && rings_made_ % rings_per_round == rings_per_round - 1)
    read_rings();
  auto ring = std::make_shared<Ring>(options_, clock_, folder_ ? nullptr : &output_.unseen);
  ring->index = rings_made_++;
  ring->cpu = cpu;
  ring->tid = tid;
  if (!folder_) output_.buffers.push_back({cpu, tid});
  if (begun_) write_id_index(*ring);
  rings_.push_back(ring);
  return ring;
}

pevent::SampleId Recorder::stamp(const Ring& ring, const Author& author, Source source) {
  clock_.pass_unless_held(record_nanoseconds);
  // Only time orders the records of different rings.
  if (ring.index != last_ring_ && clock_.now() == last_time_) clock_.nudge();
  last_ring_ = ring.index;
  last_time_ = clock_.now();
  return {.pid = author.pid,
          .tid = author.tid,
          .time = last_time_,
          .cpu = author.cpu,
          .identifier = session_.id(source, ring.index)};
}

void Recorder::announce_trace(Ring& ring, const Author& author) {
  ring.tracer.packets().flush();
  collect(ring);
  const std::uint64_t head = ring.tracer.packets().head();
  const std::uint64_t window = window_size();
  if (window == 0 && head == ring.announced && ring.aux_flags == 0) return;
  pevent::Aux aux{ring.announced, head - ring.announced, std::exchange(ring.aux_flags, 0)};
  // Of a buffer that is overwritten, the kernel gives the write position and the whole size.
  if (window != 0) aux = {head % window, window, aux.flags | pevent::aux_flag::overwrite};
  ring.announced = head;
  write(ring, stamp(ring, author, Source::trace), aux, Source::trace);
}

void Recorder::write_sample(Ring& ring, const Author& author, Address ip, bool in_kernel) {
  PacketWriter& packets = ring.tracer.packets();
  packets.flush();
  const std::uint64_t begin = window_start(ring);
  const pevent::Sample sample{
      .id = stamp(ring, author, Source::sampling),
      .ip = ip,
      .aux = packets.bytes(begin, packets.head()),
      .misc = in_kernel ? pevent::misc_bit::kernel : pevent::misc_bit::user};
  if (ring.loss != Loss::records) ring.tracer.take_flow(begin, output_.executed);
  write(ring, sample.id, sample, Source::sampling);
}

void Recorder::collect(Ring& ring) {
  const PacketWriter& packets = ring.tracer.packets();
  if (window_size() == 0) {
    ring.tracer.take_flow(0, output_.executed);
  } else if (packets.head() - packets.tail() >= 2 * window_size()) {
    ring.tracer.discard_before(window_start(ring));
  }
  if (output_.executed.size() >= flow_batch) flush_flow();
}

bool Recorder::is_full(Ring& ring) const {
  return window_size() == 0 && ring.tracer.packets().head() - ring.read >= options_.watermark;
}

void Recorder::read_rings() {
  begin(Session::Enabled::at_once);
  copy_records(initial_records_, folder_ ? nullptr : &output_.initial_records);
  if (!std::exchange(initialized_, true)) writer_.write(pevent::FinishedInit{});
  for (const auto& ring : rings_) {
    copy_records(ring->records, folder_ ? nullptr : &output_.buffers[ring->index].records);
    if (window_size() != 0) continue;
    copy_trace(*ring, ring->read, ring->announced, ring->read);
    ring->tracer.packets().discard_before(ring->read);
  }
  writer_.write(pevent::FinishedRound{});
  if (writer_.failed()) writer_.finish().value();
  drop_unused_rings();
}

void Recorder::take_snapshot() {
  read_rings();
  for (const auto& ring : rings_) {
    const std::uint64_t head = ring->tracer.packets().head();
    if (head == ring->read) continue;
    // Once a buffer has wrapped perf copies all of it, and knows only the position within it.
    const bool wrapped = head > window_size();
    const std::uint64_t begin = wrapped ? window_start(*ring) : ring->read;
    copy_trace(*ring, begin, head, begin % window_size());
    ring->tracer.take_flow(wrapped ? begin : 0, output_.executed);
  }
  flush_flow();
  drop_unused_rings();
}

Output Recorder::finish(bool has_live_threads) {
  read_rings();
  // An empty round tells a reader that the pipe was not cut under them.
  if (options_.pipe && has_live_threads) writer_.write(pevent::FinishedRound{});
  if (!options_.pipe) session_.write_features(writer_, files_.build_ids());
  output_.files = files_.tree();
  flush_flow();
  if (expected_) expected_->flush().value();
  if (folder_) write_tree(*folder_, output_.files);
  // perf.data comes last, so that a folder which has it is whole.
  if (expected_) expected_->commit().value();
  writer_.finish().value();
  for (const auto& ring : rings_) ring->tracer.abandon_flow();
  sort_by_time(output_.executed);
  sort_by_time(output_.unseen);
  return std::move(output_);
}

std::uint64_t Recorder::window_size() const {
  return std::max<std::uint64_t>(options_.snapshot_size, options_.sample_size);
}

std::uint64_t Recorder::window_start(Ring& ring) const {
  const std::uint64_t head = ring.tracer.packets().head();
  return head - std::min(head, window_size());
}

void Recorder::write_id_index(const Ring& ring) {
  writer_.write(session_.id_index(ring.index, ring.cpu, ring.tid));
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

void Recorder::copy_trace(Ring& ring, std::uint64_t begin, std::uint64_t end,
                          std::uint64_t offset) {
  if (begin == end) return;
  const pevent::Bytes trace = ring.tracer.packets().bytes(begin, end);
  writer_.write(pevent::Auxtrace{.offset = offset,
                                 .reference = raw(clock_.tsc()),
                                 .idx = ring.index,
                                 .tid = options_.mode == Mode::per_cpu ? workload_ : ring.tid,
                                 .cpu = ring.cpu,
                                 .payload = trace});
  ring.read = end;
  if (folder_) return;
  Code& kept = output_.buffers[ring.index].trace;
  kept.insert(kept.end(), trace.begin(), trace.end());
}

void Recorder::drop_unused_rings() {
  std::erase_if(rings_, [](const std::shared_ptr<Ring>& ring) {
    return ring.use_count() == 1 && ring->read == ring->tracer.packets().head();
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
