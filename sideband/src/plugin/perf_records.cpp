#include "plugin/perf_records.hpp"

#include <cstring>
#include <utility>

namespace ptsb::plugin {
namespace {

std::uint64_t minus_signed(std::uint64_t tsc, std::uint64_t offset) {
  std::uint64_t result = 0;
  if (!__builtin_sub_overflow(tsc, static_cast<std::int64_t>(offset), &result)) return result;
  return static_cast<std::int64_t>(offset) < 0 ? UINT64_MAX : 0;
}

std::uint64_t sample_type_of(const pev_event& event) {
  namespace bit = pevent::sample_bit;
  const auto when = [](const void* field, std::uint64_t type) {
    return field != nullptr ? type : 0;
  };
  const auto& has = event.sample;
  return when(has.tid, bit::tid) | when(has.time, bit::time) | when(has.id, bit::id) |
         when(has.stream_id, bit::stream_id) | when(has.cpu, bit::cpu) |
         when(has.identifier, bit::identifier);
}

}  // namespace

PerfRecords::PerfRecords(const pt_sb_pevent_config& config) : tsc_offset_(config.tsc_offset) {
  aligned_.reserve(UINT16_MAX);  // so that next() cannot fail for lack of memory
  pev_config_init(&config_);
  config_.sample_type = config.sample_type;
  config_.time_shift = config.time_shift;
  config_.time_mult = config.time_mult;
  config_.time_zero = config.time_zero;
  if (config.sample_config == nullptr) return;
  const std::size_t size =
      sizeof(pev_sample_config) + config.sample_config->nstypes * sizeof(pev_sample_type);
  sample_config_.resize(size / sizeof(std::uint64_t));
  config_.sample_config = static_cast<pev_sample_config*>(
      std::memcpy(sample_config_.data(), config.sample_config, size));
}

void PerfRecords::append(pevent::Bytes bytes) {
  bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
  if (at_ > bytes_.size() / 2) {
    bytes_.erase(bytes_.begin(), bytes_.begin() + static_cast<std::ptrdiff_t>(at_));
    dropped_ += std::exchange(at_, 0);
  }
  if (size_ != 0) read();  // the event points into the bytes
}

int PerfRecords::next() {
  at_ += std::exchange(size_, 0);
  return at_ == bytes_.size() ? -pte_eos : read();
}

bool PerfRecords::cut_short() const {
  perf_event_header header{};
  if (bytes_.size() - at_ < sizeof header) return closed_ && at_ < bytes_.size();
  std::memcpy(&header, &bytes_[at_], sizeof header);
  return closed_ || header.type == 0;
}

pevent::Record PerfRecords::record() const {
  return {.type = pevent::RecordType{event_.type},
          .misc = event_.misc,
          .offset = offset(),
          .bytes = pevent::Bytes(bytes_).subspan(at_, size_),
          .layout = {.sample_type = sample_type_of(event_)}};
}

int PerfRecords::read() {
  const int size = pev_read(&event_, &bytes_[at_], bytes_.data() + bytes_.size(), &config_);
  if (size < 0) return size;
  size_ = static_cast<std::size_t>(size);
  // After an unknown record of odd size the next is misaligned, so the event must point to a copy.
  if (at_ % alignof(std::uint64_t) != 0) {
    aligned_.assign(&bytes_[at_], &bytes_[at_] + size_);
    pev_read(&event_, aligned_.data(), aligned_.data() + size_, &config_);
  }
  event_.sample.tsc =
      event_.sample.time != nullptr ? minus_signed(event_.sample.tsc, tsc_offset_) : 0;
  return 0;
}

}  // namespace ptsb::plugin
