#include "sideband/raw_trace.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "packets/clock.hpp"
#include "packets/parse.hpp"
#include "packets/psb.hpp"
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

// `bytes` are all of the stretch.
void visit_stretch(const flow::TraceConfig& config, const flow::Stretch& stretch, Tsc reference,
                   Bytes bytes, TracePacket next,
                   const std::function<void(const TracePacket&)>& visit) {
  using Kind = RawPacket::Kind;
  flow::PacketParser parser(config.errata);
  flow::Clock clock(config, reference);
  flow::LastIp last_ip;
  bool knows_ip = false, in_step = stretch.restarts;
  for (std::size_t at = 0, next_psb = 0; at < bytes.size(); at += next.bytes.size()) {
    if (next_psb <= at) {
      const bool at_psb = flow::find_psb(bytes, at) == at;
      next_psb = flow::find_psb(bytes, at + (at_psb ? flow::psb_size : 1));
      in_step = in_step || at_psb;
    }
    const Bytes period = bytes.subspan(at, next_psb - at);
    RawPacket& packet = next;
    packet = in_step || period[0] == 0 ? parser.next(period) : RawPacket{};
    next.offset = stretch.begin + at;
    next.bytes = packet.size != 0 ? period.first(packet.size) : period;
    if (packet.kind == Kind::pad) {
      next.bytes = {period.begin(),
                    std::ranges::find_if(period, [](auto byte) { return byte != 0; })};
    }
    next.time = clock.on_packet(packet);
    next.address.reset();
    if (packet.kind == Kind::psb) last_ip = {};
    const bool has_ip = packet.kind >= Kind::tip && packet.kind <= Kind::fup;
    knows_ip =
        knows_ip || packet.kind == Kind::psb || (has_ip && flow::LastIp::is_whole(packet.extra));
    if (has_ip && last_ip.update(packet.extra, packet.value) && knows_ip)
      next.address = last_ip.address();
    visit(next);
  }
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
  std::vector<std::uint8_t> bytes;
  TracePacket first;
  for (const flow::Stretch& stretch : trace.stretches()) {
    bytes.clear();
    trace.copy(stretch.begin, stretch.end, bytes);
    visit_stretch(flow::config_of(recording), stretch, trace.reference(stretch.end), bytes, first,
                  visit);
    ++first.range;
  }
}

}  // namespace ptsb
