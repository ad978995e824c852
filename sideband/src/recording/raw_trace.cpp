#include "sideband/raw_trace.hpp"

#include <memory>
#include <new>
#include <stdexcept>
#include <string>

#include "packets/clock.hpp"
#include "recording/access.hpp"

namespace ptsb {
namespace {

const flow::BufferTrace& trace_of_buffer(const Recording& recording, std::uint32_t buffer) {
  const auto traces = flow::traces_of(recording);
  if (buffer >= traces.size()) {
    throw std::out_of_range("the recording has no buffer " + std::to_string(buffer));
  }
  return traces[buffer];
}

std::optional<Time> time_stated_by(const pt_packet& packet, flow::Clock& clock) {
  if (packet.type == ppt_tsc) return clock.on_tsc(packet.payload.tsc.tsc);
  if (packet.type == ppt_mtc) return clock.on_mtc(packet.payload.mtc.ctc);
  if (packet.type == ppt_tma) clock.on_tma(packet.payload.tma.ctc, packet.payload.tma.fc);
  return {};
}

}  // namespace

std::vector<std::uint8_t> trace_bytes(const Recording& recording, std::uint32_t buffer) {
  const flow::BufferTrace& trace = trace_of_buffer(recording, buffer);
  std::vector<std::uint8_t> bytes;
  trace.copy(0, trace.size(), bytes);
  return bytes;
}

std::vector<TraceRange> unbroken_ranges(const Recording& recording, std::uint32_t buffer) {
  std::vector<TraceRange> ranges;
  for (const flow::Stretch& stretch : trace_of_buffer(recording, buffer).stretches()) {
    ranges.push_back({stretch.begin, stretch.end, stretch.before, stretch.after});
  }
  return ranges;
}

pt_config decoder_config(const Recording& recording) {
  pt_config config = flow::config_of(recording).libipt;
  config.begin = config.end = nullptr;
  return config;
}

std::optional<pevent::TimeConv> time_conversion(const Recording& recording) {
  return flow::config_of(recording).time;
}

void for_each_packet(const Recording& recording, std::uint32_t buffer,
                     const std::function<void(const TracePacket&)>& visit) {
  const flow::BufferTrace& trace = trace_of_buffer(recording, buffer);
  pt_config config = decoder_config(recording);
  std::vector<std::uint8_t> bytes;
  for (std::size_t range = 0; range < trace.stretches().size(); ++range) {
    const flow::Stretch& stretch = trace.stretches()[range];
    if (stretch.begin >= stretch.end) continue;
    trace.copy(stretch.begin, stretch.end, bytes);
    config.begin = bytes.data();
    config.end = bytes.data() + bytes.size();
    const std::unique_ptr<pt_packet_decoder, void (*)(pt_packet_decoder*)> decoder(
        pt_pkt_alloc_decoder(&config), pt_pkt_free_decoder);
    if (!decoder) throw std::bad_alloc();
    flow::Clock clock(flow::config_of(recording), trace.reference(stretch.end));
    for (std::uint64_t offset = 0; pt_pkt_sync_forward(decoder.get()) >= 0;) {
      pt_pkt_get_offset(decoder.get(), &offset);
      for (pt_packet packet; pt_pkt_next(decoder.get(), &packet, sizeof packet) >= 0;) {
        visit({packet, stretch.begin + offset, range, time_stated_by(packet, clock)});
        offset += packet.size;
      }
    }
  }
}

}  // namespace ptsb
