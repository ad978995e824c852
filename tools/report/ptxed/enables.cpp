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
    const auto& payload = next.packet.payload;
    if (next.packet.type == ppt_tip_pge) {
      enables.push_back({.offset = next.offset, .stated = known.time, .crystal = known.crystal});
    } else if (next.packet.type == ppt_tsc) {
      known.tsc = payload.tsc.tsc;
      known.crystal.reset();
    } else if (next.packet.type == ppt_tma) {
      known.crystal = {known.tsc - payload.tma.fc, payload.tma.ctc};
    }
    if (!next.time) return;
    known.time = *next.time;
    while (known.first_waiting < enables.size()) {
      enables[known.first_waiting++].next_stated = known.time;
    }
  });
  return enables;
}

}  // namespace ptsb::report
