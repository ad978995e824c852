#include "sideband/trace_clock.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "place/piece_scanner.hpp"
#include "recording/access.hpp"

namespace ptsb {
namespace {

// Collects the steps of the clock across branches.
class ClockSteps {
 public:
  void add(const flow::Scan& scan) {
    tsc_times_.clear();
    for (const flow::TscPacket& packet : scan.tsc_packets) tsc_times_.insert(packet.time);
    for (const flow::Segment& segment : scan.segments) {
      note_timestamp(segment.earliest);
      Time before = segment.time;
      std::size_t branches = segment.packets.empty() ? 1 : 0;
      const auto step_to = [&](Time time) {
        if (before != Time{} && time > before && time != flow::end_of_time)
          steps_.insert(steps_.end(), std::exchange(branches, 0), raw(time) - raw(before));
        before = std::max(before, time);
      };
      for (const flow::Packet& packet : segment.packets) {
        if (packet.is_branch()) {
          ++branches;
          continue;
        }
        if (packet.kind == flow::Packet::Kind::cyc_time) source_ = Source::cyc;
        note_timestamp(Time{packet.value});
        step_to(Time{packet.value});
      }
      step_to(segment.latest_end);
    }
  }

  [[nodiscard]] TraceClock::Source source() const { return source_; }
  std::uint64_t median() {
    const auto middle = steps_.begin() + std::ssize(steps_) / 2;
    std::nth_element(steps_.begin(), middle, steps_.end());
    return steps_.empty() ? 0 : *middle;
  }

 private:
  using Source = TraceClock::Source;

  void note_timestamp(Time time) {
    if (time != Time{})
      source_ = std::max(source_, tsc_times_.contains(time) ? Source::tsc : Source::mtc);
  }

  Source source_ = Source::none;
  std::set<Time> tsc_times_;
  std::vector<std::uint64_t> steps_;
};

double bus_ghz_of(const flow::TraceConfig& config) {
  if (!config.time || config.libipt.nom_freq == 0) return 0;
  constexpr std::uint64_t ticks = 1 << 30;
  const std::uint64_t nanoseconds = raw(config.time->to_time(Tsc{raw(config.some_tsc) + ticks})) -
                                    raw(config.time->to_time(config.some_tsc));
  return nanoseconds == 0
             ? 0
             : double{ticks} / static_cast<double>(nanoseconds) / config.libipt.nom_freq;
}

}  // namespace

TraceClock trace_clock(const Recording& recording) {
  std::vector<std::pair<const flow::BufferTrace*, flow::Piece>> pieces;
  bool is_per_cpu = false;
  for (const flow::BufferTrace& trace : flow::traces_of(recording)) {
    for (const flow::Piece& piece : trace.pieces()) pieces.emplace_back(&trace, piece);
    is_per_cpu = is_per_cpu || trace.schedule().buffer.cpu != no_cpu;
  }
  constexpr std::size_t most_read = 16;
  const std::size_t read = std::min(pieces.size(), most_read);
  flow::PieceScanner scanner(flow::config_of(recording));
  flow::ScannedPiece scanned;
  ClockSteps steps;
  for (std::size_t index = 0; index < read; ++index) {
    const auto& [trace, piece] = pieces[index * pieces.size() / read];
    scanner.scan(*trace, piece, scanned);
    steps.add(scanned.scan);
  }
  const flow::Timeline& timeline = flow::timeline_of(recording);
  return {steps.source(), steps.median(), bus_ghz_of(flow::config_of(recording)),
          is_per_cpu && timeline.timed && !timeline.lacks_switches};
}

std::string_view name(TraceClock::Source source) {
  static constexpr std::array names{"none", "tsc", "mtc", "cyc"};
  return names.at(raw(source));
}

}  // namespace ptsb
