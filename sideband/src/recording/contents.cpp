// Sorts the records of a recording into configuration, sideband and trace.
#include <algorithm>
#include <bit>
#include <cstring>

#include "file/pipe_end.hpp"
#include "model/interpret.hpp"
#include "pevent/print.hpp"
#include "pevent/sample.hpp"
#include "recording/parts.hpp"
#include "recording/sched_switch.hpp"
#include "recording/thread_buffers.hpp"

namespace ptsb::flow {
namespace {

using pevent::RecordType;
namespace sample_bit = pevent::sample_bit;

constexpr std::size_t most_damage_reports = 20;

class Collector {
 public:
  Collector(Contents& contents, bool printed) : contents_(contents), printed_(printed) {}

  // `buffer` is given where the source knows it better than the record.
  void add_sideband(const pevent::Record& record, std::optional<BufferId> buffer = {}) {
    const auto id = pevent::sample_id(record);
    if (!id) return add_unreadable(id.error(), record);
    auto change = model::interpret(record, *id);
    if (!change) return add_unreadable(change.error(), record);
    keep_views(*change);
    if (!std::holds_alternative<std::monostate>(*change)) add(*change, record, *id, buffer);
  }

  void add(const model::Change& change, const pevent::Record& record, const pevent::SampleId& id,
           std::optional<BufferId> buffer = {}) {
    Sideband& sideband = contents_.sideband;
    sideband.records.push_back(
        {.change = change,
         .task = {id.pid, id.tid},
         .buffer = buffer ? *buffer : buffer_of(change, id),
         .time = id.has(sample_bit::time) ? std::optional(id.time) : std::nullopt,
         .round = round,
         .offset = record.offset});
    if (!printed_) return;
    std::string& text = sideband.texts.emplace_back();
    std::ignore = pevent::Printer(text, pevent::Printer::Style::text).print(record);
    if (text.ends_with('\n')) text.pop_back();
    sideband.records.back().text = text;
  }

  // What a record that cannot be read would have changed is lost.
  void add_unreadable(const pevent::Error& error, const pevent::Record& record) {
    add_damage(error);
    add(model::RecordsLost{1}, record, {}, BufferId{});
  }

  void add_damage(const pevent::Error& error) {
    if (contents_.damage.size() < most_damage_reports) contents_.damage.push_back(error);
  }

  [[nodiscard]] BufferId buffer_of(const model::Change& change, const pevent::SampleId& id) const {
    if (!contents_.sideband.per_cpu) return {.tid = id.tid};
    // The records that perf makes up claim CPU 0.
    if (id.has(sample_bit::time) && id.time == Time{0} && describes_state(change)) return {};
    if (id.has(sample_bit::cpu)) return {.cpu = id.cpu};
    const auto known = cpus_by_event.find(id.has(sample_bit::identifier) ? id.identifier : id.id);
    return known != cpus_by_event.end() ? BufferId{.cpu = known->second} : BufferId{};
  }

  std::uint32_t round = 0;
  std::unordered_map<std::uint64_t, Cpu> cpus_by_event;

 private:
  // The record's bytes last only until the next one is read.
  void keep_views(model::Change& change) const {
    if (auto* named = std::get_if<model::Named>(&change)) {
      named->comm = pevent::as_text(kept(pevent::as_bytes(named->comm)));
    } else if (auto* patch = std::get_if<model::KernelPatched>(&change)) {
      patch->before = kept(patch->before);
      patch->after = kept(patch->after);
    }
  }

  [[nodiscard]] Bytes kept(Bytes bytes) const {
    if (bytes.empty()) return {};
    auto* copy = static_cast<std::uint8_t*>(contents_.record_bytes->allocate(bytes.size(), 1));
    std::ranges::copy(bytes, copy);
    return {copy, bytes.size()};
  }

  static bool describes_state(const model::Change& change) {
    return !std::holds_alternative<model::Switched>(change) &&
           !std::holds_alternative<model::TraceStarted>(change) &&
           !std::holds_alternative<model::TraceWritten>(change);
  }

  Contents& contents_;
  bool printed_;
};

TraceConfig config_from(const pevent::Reader& reader, const pevent::IntelPtInfo& info) {
  TraceConfig config{.filters = parse_filters(info.filter), .snapshot = info.snapshot_mode != 0};
  if (const auto time = reader.time_conv()) config.time = *time;

  pt_config& libipt = config.libipt;
  pt_config_init(&libipt);
  libipt.cpu = parse_cpu(reader.features().cpuid);
  pt_cpu_errata(&libipt.errata, &libipt.cpu);  // leaves none for a CPU that it does not know
  libipt.cpuid_0x15_ebx = static_cast<std::uint32_t>(info.tsc_ctc_numerator);
  libipt.cpuid_0x15_eax = static_cast<std::uint32_t>(info.tsc_ctc_denominator);
  libipt.nom_freq = static_cast<std::uint8_t>(info.max_nonturbo_ratio);
  for (const pevent::Event& event : reader.events()) {
    config.pauses_itself = config.pauses_itself || event.attr.aux_action != 0;
    if (event.attr.type != info.pmu_type) continue;
    config.traces_kernel = !event.attr.has(pevent::attr_flag::exclude_kernel);
    if (event.attr.aux_watermark != 0) config.watermark = event.attr.aux_watermark;
    config.compresses_returns = (event.attr.config & info.noretcomp_mask) == 0;
    if (info.mtc_period_mask == 0) continue;
    libipt.mtc_freq = static_cast<std::uint8_t>((event.attr.config & info.mtc_period_mask) >>
                                                std::countr_zero(info.mtc_period_mask));
  }
  set_libipt_filters(config);
  return config;
}

class PerfSource {
 public:
  PerfSource(const pevent::Reader& reader, Contents& contents, bool printed)
      : reader_(reader),
        contents_(contents),
        collector_(contents, printed),
        records_(
            reader.records(pevent::Order::file, pevent::Views::fleeting_without_trace).value()) {}

  void read(const pevent::IntelPtInfo& info) {
    contents_.sideband.per_cpu = info.per_cpu_mmaps != 0;
    contents_.sideband.records_switches = info.switches != pevent::SwitchSource::none;
    // perf asks for per-task switch records only when it traces tasks.
    if (info.switches == pevent::SwitchSource::per_task) contents_.sideband.per_task = true;
    const auto& words = reader_.features().command_line;
    contents_.sideband.is_controlled =
        std::any_of(words.begin(), std::find(words.begin(), words.end(), "--"),
                    [](auto word) { return word.starts_with("--control"); });
    const auto& events = reader_.events();
    contents_.sideband.inherits = std::any_of(events.begin(), events.end(), [&](const auto& event) {
      return event.attr.type == info.pmu_type && event.attr.has(pevent::attr_flag::inherit);
    });
    // Switch records are exact where the tracepoint is early, so they are not mixed.
    if (std::none_of(events.begin(), events.end(), [](const pevent::Event& event) {
          return event.attr.has(pevent::attr_flag::context_switch);
        })) {
      sched_switch_ = SchedSwitch::find(reader_);
      // Its format is near the end of the file, and so is the first thing that a cut takes.
      if (!sched_switch_ && info.switches == pevent::SwitchSource::tracepoint) {
        contents_.sideband.records_switches = false;
      }
    }

    for (const pevent::Record& record : records_) add(record);
    if (!contents_.sideband.per_cpu) assign_thread_buffers(contents_.sideband.records);
    contents_.sideband.cut = reader_.lacks_records();
    contents_.damage.insert(contents_.damage.end(), reader_.damage().begin(),
                            reader_.damage().end());
    if (const auto cut = pipe_end_.cut(); cut && !std::exchange(contents_.sideband.cut, true)) {
      contents_.damage.push_back(*cut);
    }
    if (const auto early = pipe_end_.early_end(); early && !contents_.sideband.cut) {
      contents_.damage.push_back(*early);
    }
    add_buffers();
  }

 private:
  template <class Body>
  bool parse(const pevent::Record& record, Body& body) {
    const auto parsed = pevent::parse(record, body);
    if (!parsed) collector_.add_damage(parsed.error());
    return static_cast<bool>(parsed);
  }

  // Until add_buffers(), `index` is perf's own number for the buffer.
  [[nodiscard]] BufferId buffer_of(const pevent::Auxtrace& trace) const {
    if (contents_.sideband.per_cpu) return {.cpu = trace.cpu};
    return {.tid = trace.tid, .index = trace.idx};
  }

  // perf numbers buffers as it makes them, which need not be the order in which it first reads
  // them.
  void add_buffers() {
    std::map<std::pair<Cpu, Tid>, std::uint64_t> uses;
    for (auto& [buffer, chunks] : chunks_) {
      contents_.buffers.push_back(
          {{buffer.cpu, buffer.tid, uses[{buffer.cpu, buffer.tid}]++}, std::move(chunks)});
    }
  }

  void add(const pevent::Record& record) {
    if (reader_.form() == pevent::Form::pipe) pipe_end_.see(record);
    if (record.type == RecordType::finished_round) {
      ++collector_.round;
    } else if (record.type == RecordType::auxtrace) {
      pevent::Auxtrace trace;
      if (!parse(record, trace)) return;
      if (trace.tid != no_tid) contents_.sideband.per_task = true;
      chunks_[buffer_of(trace)].push_back(
          {trace.payload, trace.offset, Tsc{trace.reference}, contents_.config.snapshot});
    } else if (record.type == RecordType::id_index) {
      pevent::IdIndex index;
      if (!parse(record, index)) return;
      for (const auto& entry : index.entries) {
        collector_.cpus_by_event[entry.id] = static_cast<Cpu>(entry.cpu);
        if (entry.idx != 0) contents_.sideband.has_many_buffers = true;
      }
    } else if (record.type == RecordType::sample) {
      add_sample(record);
    } else if (record.type < RecordType::header_attr) {
      collector_.add_sideband(record);
    }
  }

  void add_sample(const pevent::Record& record) {
    const bool is_switch = sched_switch_ && sched_switch_->describes(record);
    if (!is_switch && (record.layout.sample_type & sample_bit::aux) == 0) return;
    if (!parse(record, sample_)) return;
    if (is_switch) {
      const auto change = sched_switch_->read(record, sample_);
      if (!change) return collector_.add_unreadable(change.error(), record);
      collector_.add(*change, record, sample_.id);
    }
    const auto& time = contents_.config.time;
    const Tsc reference = time && sample_.id.time != Time{} ? time->to_tsc(sample_.id.time) : Tsc{};
    if (!sample_.aux.empty()) {
      chunks_[collector_.buffer_of(model::TraceWritten{}, sample_.id)].push_back(
          {records_.stored(sample_.aux), 0, reference, true});
    }
  }

  const pevent::Reader& reader_;
  Contents& contents_;
  Collector collector_;
  pevent::RecordStream records_;
  std::optional<SchedSwitch> sched_switch_;
  std::map<BufferId, std::vector<Chunk>> chunks_;

  pevent::Sample sample_;
  pevent::PipeEnd pipe_end_;
};

}  // namespace

pevent::Result<Contents> read_contents(const pevent::Reader& reader, bool printed) try {
  const auto info = reader.intel_pt();
  if (!info) return info.error();
  // With a designated initializer, g++ 12 destroys members twice if an exception follows.
  Contents contents;
  contents.config = config_from(reader, *info);
  PerfSource(reader, contents, printed).read(*info);
  return contents;
} catch (const pevent::Exception& changed) {
  return changed.error();
}

Contents read_contents(const RawRecording& raw, bool printed) {
  Contents contents;
  pt_config_init(&contents.config.libipt);
  if (raw.config != nullptr) {
    std::memcpy(&contents.config.libipt, raw.config, std::min(raw.config->size, sizeof(pt_config)));
    contents.config.libipt.size = sizeof(pt_config);
    take_libipt_filters(contents.config);
  }
  const pevent::TimeConv time{raw.time_shift, raw.time_mult, raw.time_zero};
  if (time.usable()) contents.config.time = time;
  contents.sideband.per_cpu = std::any_of(raw.buffers.begin(), raw.buffers.end(),
                                          [](const auto& buffer) { return buffer.cpu != no_cpu; });

  Collector collector(contents, printed);
  const auto add_records = [&](Bytes records, std::optional<BufferId> buffer) {
    for (std::uint64_t offset = 0; offset < records.size();) {
      const auto record = pevent::frame(records, offset, {raw.sample_type});
      if (!record) {
        contents.sideband.cut = true;
        return collector.add_damage(record.error());
      }
      if (record->type < RecordType::header_attr) collector.add_sideband(*record, buffer);
      offset += record->size();
    }
  };
  add_records(raw.records, {});
  collector.round = 2;  // what came so far is older than the buffers' records
  for (const RawRecording::Buffer& buffer : raw.buffers) {
    const BufferId id =
        contents.sideband.per_cpu ? BufferId{.cpu = buffer.cpu} : BufferId{.tid = buffer.tid};
    if (buffer.tid != no_tid) contents.sideband.per_task = true;
    add_records(buffer.records, id);
    contents.buffers.push_back({id, {{.bytes = buffer.trace}}});
  }
  return contents;
}

}  // namespace ptsb::flow
