#include "sideband/bare_records.hpp"

#include <algorithm>

#include "pevent/sideband_records.hpp"
#include "recording/parts.hpp"

namespace ptsb {
namespace {

// False if the record is of none of these types, or is malformed.
template <class... Bodies>
bool recode(std::vector<std::uint8_t>& out, const pevent::Record& record,
            const pevent::SampleId& id, const pevent::Layout& layout) {
  const auto as = [&]<class Body>(Body body) {
    return record.type == Body::type && pevent::parse(record, body) &&
           pevent::append(out, body, id, layout);
  };
  return (as(Bodies{}) || ...);
}

}  // namespace

BareRecords::BareRecords(const Recording& recording) {
  const Recording::Parts& parts = recording.parts();
  pev_config_init(&config_);
  config_.sample_type = parts.raw.sample_type;
  if (parts.reader) {
    for (const pevent::Event& event : parts.reader->events()) {
      if (event.attr.layout().sample_id_all) config_.sample_type |= event.attr.sample_type;
    }
  }
  config_.sample_type &= pevent::sample_bit::trailer;
  if (const auto& time = parts.config.time) {
    config_.time_shift = static_cast<std::uint16_t>(time->time_shift);
    config_.time_mult = static_cast<std::uint32_t>(time->time_mult);
    config_.time_zero = time->time_zero;
  } else {
    config_.sample_type &= ~pevent::sample_bit::time;
  }
  per_cpu_ = std::ranges::any_of(parts.buffers, [](auto& buffer) { return buffer.cpu != no_cpu; });

  if (parts.reader) {
    auto records =
        parts.reader->records(pevent::Order::file, pevent::Views::fleeting_without_trace);
    for (const pevent::Record& record : records.value()) add(record, nullptr);
  }
  const TraceBuffer no_ring;
  add_all(parts.raw.records, parts.raw.sample_type, &no_ring);
  for (const RawRecording::Buffer& buffer : parts.raw.buffers) {
    const TraceBuffer ring{buffer.cpu, buffer.tid};
    add_all(buffer.records, parts.raw.sample_type, &ring);
  }
  std::ranges::stable_sort(entries_, {}, &Entry::time);
}

pevent::Record BareRecords::record(const Entry& entry) const {
  return pevent::frame(bytes(entry), 0, {config_.sample_type}).value();
}

// What cannot be read is left out. The recording lists it as damage.
void BareRecords::add(const pevent::Record& record, const TraceBuffer* ring) {
  using namespace pevent;
  if (record.type > RecordType::switch_cpu_wide || record.type == RecordType::sample) return;
  const auto id = sample_id(record);
  const std::size_t at = bytes_.size();
  if (!id ||
      !recode<Mmap, Mmap2, Lost, Comm, Exit, Fork, Throttle, Unthrottle, Aux, ItraceStart,
              LostSamples, Switch, SwitchCpuWide>(bytes_, record, *id, {config_.sample_type})) {
    return;
  }
  const bool made_up = id->has(sample_bit::time) && id->time == Time{0};
  TraceBuffer place;
  if (ring != nullptr) {
    place = *ring;
  } else if (!made_up) {
    place = {id->cpu, id->tid};
  }
  entries_.push_back({at, bytes_.size() - at, record.offset, id->time,
                      per_cpu_ ? place.cpu : no_cpu, per_cpu_ ? no_tid : place.tid});
}

void BareRecords::add_all(Bytes records, std::uint64_t sample_type, const TraceBuffer* ring) {
  for (std::uint64_t offset = 0; offset < records.size();) {
    const auto record = pevent::frame(records, offset, {sample_type});
    if (!record) return;
    add(*record, ring);
    offset += record->size();
  }
}

}  // namespace ptsb
