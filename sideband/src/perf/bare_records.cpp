// Re-encodes a recording's sideband records with one sample type, as libipt-sb expects them.
#include "sideband/bare_records.hpp"

#include <algorithm>

#include "pevent/sideband_records.hpp"
#include "recording/access.hpp"

namespace ptsb {
namespace {

// Appends the record in the new layout. False if it is none of these types, or is malformed.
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
  const auto log = flow::read_log(recording);
  pev_config_init(&config_);
  config_.sample_type = log->sample_types();
  if (const pevent::Reader* file = recording.file()) {
    for (const pevent::Event& event : file->events()) {
      if (event.attr.layout().sample_id_all) config_.sample_type |= event.attr.sample_type;
    }
  }
  config_.sample_type &= pevent::sample_bit::trailer;
  if (const auto& time = flow::config_of(recording).time) {
    config_.time_shift = static_cast<std::uint16_t>(time->time_shift);
    config_.time_mult = static_cast<std::uint32_t>(time->time_mult);
    config_.time_zero = time->time_zero;
  } else {
    config_.sample_type &= ~pevent::sample_bit::time;
  }

  for (const flow::RecordLog::Entry& logged : log->entries()) {
    using namespace pevent;
    const Record record = log->record(logged);
    const auto id = sample_id(record);
    const std::size_t at = bytes_.size();
    // What cannot be read is left out. The recording lists it as damage.
    if (id &&
        recode<Mmap, Mmap2, Lost, Comm, Exit, Fork, Throttle, Unthrottle, Aux, ItraceStart,
               LostSamples, Switch, SwitchCpuWide>(bytes_, record, *id, {config_.sample_type})) {
      entries_.push_back({at, bytes_.size() - at, record.offset, id->time, logged.cpu, logged.tid});
    }
  }
  std::ranges::stable_sort(entries_, {}, &Entry::time);
}

pevent::Record BareRecords::record(const Entry& entry) const {
  return pevent::frame(bytes(entry), 0, {config_.sample_type}).value();
}

}  // namespace ptsb
