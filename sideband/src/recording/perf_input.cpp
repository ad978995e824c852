#include "recording/perf_input.hpp"

#include "model/interpret.hpp"
#include "pevent/other_records.hpp"
#include "pevent/trace_records.hpp"
#include "recording/thread_buffers.hpp"

namespace ptsb::flow {
namespace {

using pevent::RecordType;
namespace sample_bit = pevent::sample_bit;

constexpr std::size_t most_damage_reports = 20;

// perf synthesizes records for what exists at the start. They have time 0 and claim CPU 0.
bool is_synthesized(const model::Change& change, const pevent::SampleId& id) {
  return id.has(sample_bit::time) && id.time == Time{0} &&
         !std::holds_alternative<model::Switched>(change) &&
         !std::holds_alternative<model::TraceStarted>(change) &&
         !std::holds_alternative<model::TraceWritten>(change);
}

// These change nothing here, but programs that use libipt-sb print them.
bool is_only_printed(RecordType type) {
  return type == RecordType::throttle || type == RecordType::unthrottle ||
         type == RecordType::lost_samples;
}

}  // namespace

void PerfInput::set_up(PerfSetup setup) {
  is_set_up_ = true;
  draft_.sideband.coverage = setup.coverage;
  draft_.facts = std::move(setup.facts);
  draft_.file = std::move(setup.file);
  draft_.read_log = std::move(setup.read_log);
  if (draft_.read_log) draft_.log.reset();
  apply_settings(std::move(setup.trace), draft_.config);
}

BufferId PerfInput::buffer_of(const pevent::SampleId& id) const {
  if (!draft_.sideband.coverage.per_cpu) return {.tid = id.tid};
  if (id.has(sample_bit::cpu)) return {.cpu = id.cpu};
  const auto known = cpus_by_event_.find(id.has(sample_bit::identifier) ? id.identifier : id.id);
  return known != cpus_by_event_.end() ? BufferId{.cpu = known->second} : BufferId{};
}

void PerfInput::add(const pevent::Record& record, std::optional<BufferId> buffer) {
  if (record.type == RecordType::finished_round && !buffer) return end_round();
  if (record.type == RecordType::id_index) return add_id_index(record);
  if (record.type >= RecordType::header_attr || record.type == RecordType::sample) return;

  const auto id = pevent::sample_id(record);
  if (!id) return add_unreadable(id.error(), record);
  model::Change& change = next_.change;
  if (const auto read = model::interpret(record, *id, change); !read) {
    return add_unreadable(read.error(), record);
  }
  buffers_are_given_ = buffers_are_given_ || buffer;
  if (!buffer) buffer = is_synthesized(change, *id) ? BufferId{} : buffer_of(*id);
  if (!std::holds_alternative<std::monostate>(change)) {
    keep_views(change);
    add_next(record, *id, *buffer);
  } else if (is_only_printed(record.type)) {
    log(record, *buffer);
  }
}

void PerfInput::add_all(Bytes records, std::uint64_t sample_type, std::optional<BufferId> buffer) {
  for (std::uint64_t offset = 0; offset < records.size();) {
    const auto record = pevent::frame(records, offset, {sample_type});
    if (!record) {
      draft_.sideband.cut = true;
      return add_damage(record.error());
    }
    add(*record, buffer);
    offset += record->size();
  }
}

void PerfInput::add_switch(const pevent::Record& sample, const pevent::SampleId& id,
                           const pevent::Result<model::Switched>& switched) {
  if (!switched) return add_unreadable(switched.error(), sample);
  next_.change = *switched;
  add_next(sample, id, buffer_of(id));
}

void PerfInput::add_id_index(const pevent::Record& record) {
  const auto index = pevent::parse<pevent::IdIndex>(record);
  if (!index) return add_damage(index.error());
  for (const auto& entry : index->entries) {
    cpus_by_event_[entry.id] = static_cast<Cpu>(entry.cpu);
    if (entry.idx != 0) draft_.sideband.coverage.has_many_buffers = true;
  }
}

void PerfInput::add_next(const pevent::Record& record, const pevent::SampleId& id,
                         const BufferId& buffer) {
  next_.task = {id.pid, id.tid};
  next_.buffer = buffer;
  next_.time = id.has(sample_bit::time) ? std::optional(id.time) : std::nullopt;
  next_.logged = log(record, buffer);
  next_.offset = record.offset;
  packer_.add(next_);
}

// An unreadable record counts as a lost one, since it may have changed anything.
void PerfInput::add_unreadable(const pevent::Error& error, const pevent::Record& record) {
  add_damage(error);
  next_.change = model::RecordsLost{1};
  add_next(record, {}, {});
}

void PerfInput::add_damage(const pevent::Error& error) {
  if (draft_.damage.size() < most_damage_reports) draft_.damage.push_back(error);
}

void PerfInput::add_file_damage(std::span<const pevent::Error> damage, bool cut) {
  draft_.damage.insert(draft_.damage.end(), damage.begin(), damage.end());
  draft_.sideband.cut = cut;
}

// A record's bytes last only until the next is read.
void PerfInput::keep_views(model::Change& change) const {
  if (auto* named = std::get_if<model::Named>(&change)) {
    named->comm = pevent::as_text(draft_.copy(pevent::as_bytes(named->comm)));
  } else if (auto* patched = std::get_if<model::KernelPatched>(&change)) {
    patched->before = draft_.copy(patched->before);
    patched->after = draft_.copy(patched->after);
  }
}

std::uint32_t PerfInput::log(const pevent::Record& record, const BufferId& buffer) {
  if (draft_.log) draft_.log->add(record, buffer);
  return logged_++;
}

void PerfInput::finish() {
  draft_.config.by_linux = is_set_up_ || logged_ != 0;
  if (!draft_.sideband.coverage.per_cpu && !buffers_are_given_) {
    assign_thread_buffers(draft_.sideband.records);
  }
}

}  // namespace ptsb::flow
