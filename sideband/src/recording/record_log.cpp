#include "recording/record_log.hpp"

#include <algorithm>
#include <limits>

#include "timeline/packed_records.hpp"

namespace ptsb::flow {
namespace {

Tid subject_of(const SidebandRecord& record) {
  if (const auto* mapped = std::get_if<model::Mapped>(&record.change)) return mapped->task.tid;
  if (const auto* named = std::get_if<model::Named>(&record.change)) return named->task.tid;
  return record.task.tid;
}

}  // namespace

void RecordLog::add(const pevent::Record& record, const BufferId& buffer) {
  // The key marks an unknown layout with a bit that no sample type has.
  const std::uint64_t unknown_layout = record.layout_known ? 0 : 1ULL << 63;
  const auto [format, is_new] =
      format_numbers_.try_emplace({record.event, record.layout.sample_type | unknown_layout},
                                  static_cast<std::uint32_t>(formats_.size()));
  if (is_new) formats_.push_back(record);
  auto* copy = static_cast<std::uint8_t*>(copies_.allocate(record.bytes.size(), 1));
  std::ranges::copy(record.bytes, copy);
  entries_.push_back({.bytes = copy,
                      .offset = record.offset,
                      .cpu = buffer.cpu,
                      .tid = buffer.tid,
                      .format = format->second & 0x7fff'ffff});
}

void RecordLog::note_effects(const Sideband& sideband) {
  RecordsInOrder records(sideband);
  while (const SidebandRecord* record = records.next()) {
    if (record->logged == not_logged) continue;
    Entry& entry = entries_[record->logged];
    entry.tick = record->timing.tick;
    entry.cpu = record->buffer.cpu;
    entry.tid = record->buffer.tid;
    entry.subject = subject_of(*record);
    entry.takes_effect = true;
  }
}

pevent::Record RecordLog::record(const Entry& entry) const {
  const pevent::Record& format = formats_[entry.format];
  // frame() takes the real size from the record's header.
  const Bytes at_most(entry.bytes, std::numeric_limits<std::uint16_t>::max());
  pevent::Record record = pevent::frame(at_most, 0, format.layout).value();
  record.layout_known = format.layout_known;
  record.offset = entry.offset;
  record.event = format.event;
  record.file = format.file;
  return record;
}

std::uint64_t RecordLog::sample_types() const {
  std::uint64_t all = 0;
  for (const pevent::Record& format : formats_) {
    if (format.layout.sample_id_all) all |= format.layout.sample_type;
  }
  return all;
}

}  // namespace ptsb::flow
