#include "pevent/clock.hpp"

#include <linux/perf_event.h>

#include <array>

#include "record/catalog.hpp"
#include "record/decoder.hpp"
#include "record/frame.hpp"

namespace pevent {
namespace {

// Reads as a Decoder does, and notes where the field of type Time is.
class TimeFinder : public Decoder {
 public:
  using Decoder::Decoder;

  template <class T>
  void operator()(const char* name, T& value) {
    if constexpr (std::is_same_v<T, Time>) time_offset = position();
    Decoder::operator()(name, value);
  }

  std::size_t time_offset = 0;
};

template <class... Bodies>
void find_in_body(TimeFinder& finder, RecordType type) {
  const auto visit = [&](auto body) { describe(finder, body); };
  ((type == Bodies::type ? visit(Bodies{}) : void()), ...);
}

// The offsets of the time in the body and of that in the trailer; 0 where there is none.
Result<std::array<std::size_t, 2>> time_offsets(const Record& record) {
  if (const auto id = sample_id(record); !id) return id.error();
  SampleId id;
  Address address{};
  TimeFinder body(record.bytes, record.layout, header_size);
  if (record.type == RecordType::sample) describe_sample_start(body, id, address, address);
  find_in_body<Fork, Exit, Throttle, Unthrottle, AuxtraceError, simpleperf::CallChain,
               simpleperf::UnwindingResult, simpleperf::Debug>(body, record.type);
  if (!body.ok()) return record_error(record, body.code(), body.cause());

  TimeFinder trailer(record.bytes, record.layout, *trailer_offset(record));
  if (trailer_size(record.type, record.layout) != 0) describe(trailer, id);
  return std::array{body.time_offset, trailer.time_offset};
}

Error clock_error(ErrorCode code, const char* cause) { return {code, "", {}, cause}; }

// No later read can move before this one.
template <class T>
T acquire(const T& shared) {
  return __atomic_load_n(&shared, __ATOMIC_ACQUIRE);
}

}  // namespace

Result<TimeConv> read_time_conv(const perf_event_mmap_page& page) {
  constexpr int attempts = 1'000'000;
  perf_event_mmap_page flags{};
  for (int attempt = 0; attempt < attempts; ++attempt) {
    const u32 sequence = acquire(page.lock);
    flags.capabilities = acquire(page.capabilities);
    const TimeConv conversion{acquire(page.time_shift),      acquire(page.time_mult),
                              acquire(page.time_zero),       acquire(page.time_cycles),
                              acquire(page.time_mask),       flags.cap_user_time_zero != 0,
                              flags.cap_user_time_short != 0};
    if (sequence % 2 != 0 || sequence != acquire(page.lock)) continue;
    if (conversion.usable()) return conversion;
    return clock_error(ErrorCode::no_clock,
                       "the kernel offers no conversion between time and TSC for this event");
  }
  return clock_error(ErrorCode::no_clock, "the event's page never stopped changing");
}

Result<Time> TscClock::convert(Time time) const {
  if (!conversion.usable())
    return clock_error(ErrorCode::no_clock, "there is no conversion between time and TSC");
  if (!is_set(time)) return time;
  u64 moved = 0;
  if (__builtin_add_overflow(raw(conversion.to_tsc(time)), offset, &moved) ||
      !is_set(Time{moved})) {
    return clock_error(ErrorCode::invalid,
                       "the TSC offset puts its time below 1 or beyond 64 bits");
  }
  return Time{moved};
}

Result<void> TscClock::rewrite(const Record& record, std::span<u8> target) const {
  if (target.size() != record.bytes.size()) {
    return record_error(record, ErrorCode::invalid, "the buffer for its copy has another size");
  }
  const auto offsets = time_offsets(record);
  if (!offsets) return offsets.error();
  std::array<Time, 2> times{};
  for (std::size_t i = 0; i < times.size(); ++i) {
    const std::size_t time_offset = (*offsets)[i];
    const auto time = convert(
        time_offset != 0 ? load<Time>(&record.bytes[time_offset], record.layout.order) : Time{});
    if (!time) return record_error(record, time.error().code, time.error().cause);
    times[i] = *time;
  }
  std::memmove(target.data(), record.bytes.data(), target.size());
  for (std::size_t i = 0; i < times.size(); ++i) {
    if ((*offsets)[i] != 0) store(&target[(*offsets)[i]], times[i], record.layout.order);
  }
  return {};
}

}  // namespace pevent
