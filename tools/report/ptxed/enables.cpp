#include "report/ptxed/enables.hpp"

#include <memory>

#include "packets/clock.hpp"
#include "recording/parts.hpp"

namespace ptsb::report {
namespace {

class EnableFinder {
 public:
  EnableFinder(const flow::TraceConfig& config, Tsc reference, std::vector<Enable>& enables)
      : clock_(config, reference), enables_(enables), first_open_(enables.size()) {}

  void take(const pt_packet& packet, std::uint64_t offset) {
    const auto& is = packet.payload;
    if (packet.type == ppt_tip_pge) {
      enables_.push_back({.offset = offset, .stated = stated_, .crystal = crystal_});
    } else if (packet.type == ppt_tsc) {
      tsc_ = is.tsc.tsc;
      crystal_.reset();
      state(clock_.on_tsc(tsc_));
    } else if (packet.type == ppt_tma) {
      crystal_ = {tsc_ - is.tma.fc, is.tma.ctc};
      clock_.on_tma(is.tma.ctc, is.tma.fc);
    } else if (packet.type == ppt_mtc) {
      state(clock_.on_mtc(is.mtc.ctc));
    }
  }

 private:
  void state(std::optional<Time> time) {
    if (!time) return;
    stated_ = *time;
    for (; first_open_ < enables_.size(); ++first_open_) enables_[first_open_].next_stated = *time;
  }

  flow::Clock clock_;
  std::vector<Enable>& enables_;
  std::size_t first_open_;  // the first enable that no time has followed yet
  std::uint64_t tsc_ = 0;
  Time stated_{};
  std::optional<CrystalTick> crystal_;
};

}  // namespace

std::vector<Enable> find_enables(const Recording& recording, std::uint32_t buffer, Bytes trace) {
  const flow::BufferTrace& stream = recording.parts().traces.at(buffer);
  std::vector<Enable> enables;
  for (const flow::Stretch& stretch : stream.stretches()) {
    if (stretch.begin >= stretch.end) continue;
    pt_config config = recording.parts().config.libipt;
    config.begin = const_cast<std::uint8_t*>(trace.data()) + stretch.begin;
    config.end = config.begin + (stretch.end - stretch.begin);
    const std::unique_ptr<pt_packet_decoder, void (*)(pt_packet_decoder*)> decoder(
        pt_pkt_alloc_decoder(&config), pt_pkt_free_decoder);
    if (!decoder) throw std::bad_alloc();
    EnableFinder finder(recording.parts().config, stream.reference(stretch.end), enables);
    for (std::uint64_t offset = 0; pt_pkt_sync_forward(decoder.get()) >= 0;) {
      pt_pkt_get_offset(decoder.get(), &offset);
      for (pt_packet packet; pt_pkt_next(decoder.get(), &packet, sizeof packet) >= 0;) {
        finder.take(packet, stretch.begin + offset);
        offset += packet.size;
      }
    }
  }
  return enables;
}

}  // namespace ptsb::report
