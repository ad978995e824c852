#include "deliver/piece_ranges.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "packets/psb.hpp"
#include "packets/scan.hpp"

namespace ptsb::flow {
namespace {

// Far more than two, so that times which run backwards show, and so that few passes are needed.
constexpr std::uint64_t ranges_per_split = 32;
// One damaged timestamp can send the search to the wrong side of its piece. So the search goes on
// until this many pieces with a start, on each side, show that they do not matter.
constexpr unsigned starts_to_agree = 2;

// Appends evenly spread single pieces, the first and the last among them, and the ranges between.
void split(const Piece& extent, std::vector<PieceRange>& out) {
  constexpr std::uint64_t size = BufferTrace::piece_size;
  const std::uint64_t last = (std::max<std::uint64_t>(extent.end - extent.begin, 1) - 1) / size;
  const std::uint64_t steps = std::min(last, ranges_per_split);
  std::uint64_t done = extent.begin;
  for (std::uint64_t step = 0; step <= steps; ++step) {
    const std::uint64_t begin = extent.begin + (step == 0 ? 0 : last * step / steps * size);
    if (done != begin) out.push_back({{extent.stretch, done, begin}});
    done = std::min(extent.end, begin + size);
    out.push_back({{extent.stretch, begin, done}});
  }
}

}  // namespace

std::vector<PieceRange> coarse_ranges(const BufferTrace& trace) {
  std::vector<PieceRange> ranges;
  for (std::uint32_t index = 0; index < trace.stretches().size(); ++index) {
    const Stretch& stretch = trace.stretches()[index];
    split({index, stretch.begin, stretch.end}, ranges);
  }
  return ranges;
}

void read_start(const TraceConfig& config, const BufferTrace& trace, PieceRange& single) {
  std::vector<std::uint8_t> bytes;
  PieceReader reader(trace, single.extent, bytes);
  const auto start = reader.start();
  single.is_read = true;
  single.has_start = start.has_value();
  if (!start) return;
  const Time time = psb_time(reader.read(*start, *start + most_psb_header_size),
                             trace.reference(single.extent.end), config);
  if (time != Time{}) single.time = time;
}

void read_starts(const TraceConfig& config, const BufferTrace& trace,
                 std::vector<PieceRange>& ranges) {
  bool lacks_start = false;
  for (PieceRange& range : std::exchange(ranges, {})) {
    while (lacks_start && !range.is_single() && !range.is_ruled_out) {
      PieceRange& first = ranges.emplace_back(range);
      first.extent.end = range.extent.begin += BufferTrace::piece_size;
      read_start(config, trace, first);
      lacks_start = !first.has_start;
    }
    if (range.is_single() && !range.is_ruled_out && !range.is_read)
      read_start(config, trace, range);
    lacks_start = range.is_read && !range.has_start;
    ranges.push_back(range);
  }
}

bool refine(std::vector<PieceRange>& ranges) {
  std::vector<bool> is_near(ranges.size());
  for (const bool backwards : {false, true}) {
    unsigned starts = starts_to_agree;
    for (std::size_t i = 0; i < ranges.size(); ++i) {
      const std::size_t at = backwards ? ranges.size() - 1 - i : i;
      if (ranges[at].has_start) ++starts;
      if (ranges[at].matters) starts = 0;
      if (starts < starts_to_agree) is_near[at] = true;
    }
  }
  std::vector<PieceRange> finer;
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    if (is_near[i] && !ranges[i].is_single() && !ranges[i].is_ruled_out) {
      split(ranges[i].extent, finer);
    } else {
      finer.push_back(ranges[i]);
    }
  }
  const bool has_split = finer.size() != ranges.size();
  ranges = std::move(finer);
  return has_split;
}

}  // namespace ptsb::flow
