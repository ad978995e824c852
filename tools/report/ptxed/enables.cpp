#include "report/ptxed/enables.hpp"

#include "sideband/raw_trace.hpp"

namespace ptsb::report {

std::vector<Enable> find_enables(const Recording& recording, std::uint32_t buffer) {
  // What the packets so far have said. None of it holds across a hole in the trace.
  struct Known {
    std::size_t range = 0;
    std::size_t first_waiting = 0;  // the first enable that no time has followed yet
    std::uint64_t tsc = 0;
    Time time{};
    std::optional<CrystalTick> crystal;
  } known;
  std::vector<Enable> enables;
  for_each_packet(recording, buffer, [&](const TracePacket& next) {
    if (next.range != known.range) known = {next.range, enables.size()};
    if (next.kind == RawPacket::Kind::tip_pge) {
      enables.push_back({.offset = next.offset, .stated = known.time, .crystal = known.crystal});
    } else if (next.kind == RawPacket::Kind::tsc) {
      known.tsc = next.value;
      known.crystal.reset();
    } else if (next.kind == RawPacket::Kind::tma) {
      known.crystal = {known.tsc - next.extra, static_cast<std::uint16_t>(next.value)};
    }
    if (!next.time || next.kind == RawPacket::Kind::cyc) return;
    known.time = *next.time;
    while (known.first_waiting < enables.size()) {
      enables[known.first_waiting++].next_stated = known.time;
    }
  });
  return enables;
}

}  // namespace ptsb::report
