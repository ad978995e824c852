#include "report/ptxed/timed_trace.hpp"

#include <algorithm>
#include <memory>

#include "sideband/raw_trace.hpp"

namespace ptsb::report {
namespace {

pt_packet_tma tma_at(std::uint64_t tsc, CrystalTick known, const pt_config& config) {
  constexpr std::uint64_t most_fast_counts = 0x1ff;
  const std::uint64_t cycles = (tsc - known.tsc) & tsc_packet_mask;
  const std::uint64_t ticks = cycles * config.cpuid_0x15_eax / config.cpuid_0x15_ebx;
  const std::uint64_t rest = cycles - ticks * config.cpuid_0x15_ebx / config.cpuid_0x15_eax;
  return {.ctc = static_cast<std::uint16_t>(known.count + ticks),
          .fc = static_cast<std::uint16_t>(std::min(rest, most_fast_counts))};
}

std::vector<std::uint8_t> timestamp_for(const Recording& recording, const Enable& enable) {
  constexpr std::size_t tsc_size = 8, tma_size = 7;
  std::vector<std::uint8_t> bytes(tsc_size + tma_size);
  pt_config config = decoder_config(recording);
  config.begin = bytes.data();
  config.end = config.begin + bytes.size();
  const std::unique_ptr<pt_encoder, void (*)(pt_encoder*)> encoder(pt_alloc_encoder(&config),
                                                                   pt_free_encoder);
  if (!encoder) throw std::bad_alloc();
  const std::uint64_t tsc =
      raw(time_conversion(recording).value().to_tsc(enable.needed.value())) & tsc_packet_mask;
  pt_packet packet{.type = ppt_tsc};
  packet.payload.tsc.tsc = tsc;
  pt_enc_next(encoder.get(), &packet);
  if (!enable.crystal || config.cpuid_0x15_eax == 0 || config.cpuid_0x15_ebx == 0) {
    bytes.resize(tsc_size);
    return bytes;
  }
  // After a TSC packet, libipt ignores MTC packets until it gets a TMA.
  packet.type = ppt_tma;
  packet.payload.tma = tma_at(tsc, *enable.crystal, config);
  pt_enc_next(encoder.get(), &packet);
  return bytes;
}

}  // namespace

TimedTrace::TimedTrace(const Recording& recording, const std::vector<Enable>& enables) {
  std::uint64_t bytes_added = 0;
  for (const Enable& enable : enables) {
    if (!enable.needed) continue;
    std::vector<std::uint8_t> packets = timestamp_for(recording, enable);
    bytes_added += packets.size();
    additions_.push_back({enable.offset, bytes_added, std::move(packets)});
  }
}

std::vector<std::uint8_t> TimedTrace::made_from(Bytes recorded) const {
  std::vector<std::uint8_t> timed;
  timed.reserve(offset_of(recorded.size()));
  const auto append = [&](Bytes bytes) { timed.insert(timed.end(), bytes.begin(), bytes.end()); };
  std::uint64_t done = 0;
  for (const Addition& addition : additions_) {
    append(recorded.subspan(done, addition.offset - done));
    append(addition.packets);
    done = addition.offset;
  }
  append(recorded.subspan(done));
  return timed;
}

std::uint64_t TimedTrace::offset_of(std::uint64_t recorded_offset) const {
  const auto next = std::ranges::lower_bound(additions_, recorded_offset, {}, &Addition::offset);
  return recorded_offset + (next != additions_.begin() ? next[-1].bytes_added : 0);
}

}  // namespace ptsb::report
