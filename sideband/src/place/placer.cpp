#include "place/placer.hpp"

#include <algorithm>
#include <new>

namespace ptsb::flow {
namespace {

// A window is an aligned range of this size, with as much again on each side. Its bounds are fixed,
// so that the result does not depend on which job places which piece.
constexpr std::uint64_t window_block = 128 << 10;
constexpr std::size_t windows_kept = 4;
// Fewer segments are placed faster one by one.
constexpr std::size_t least_alike = 3;

// Replaces the placement of a piece with what the search of the window around it found. A segment
// that the window's scan cut differently keeps the placement that it has.
void take_from_window(const Scan& window_scan, const Placement& window, const ScannedPiece& piece,
                      Placement& placement) {
  const std::vector<PlacedSegment> alone = std::exchange(placement.segments, {});
  std::vector<PlacedSegment>& placed = placement.segments;
  auto from_window = std::partition_point(
      window.segments.begin(), window.segments.end(), [&](const PlacedSegment& one) {
        return window_scan.segments[one.scan_index].offset < piece.begin;
      });
  for (auto one = alone.begin(); one != alone.end();) {
    const std::uint32_t index = one->scan_index;
    const Segment& whole = piece.scan.segments[index];
    const auto next =
        std::find_if(one, alone.end(), [&](auto& p) { return p.scan_index != index; });
    const auto in_window = [&]() -> const Segment& {
      return window_scan.segments[from_window->scan_index];
    };
    while (from_window != window.segments.end() && in_window().offset < whole.offset) ++from_window;
    if (from_window == window.segments.end() || in_window().offset != whole.offset ||
        in_window().end_offset != whole.end_offset) {
      placed.insert(placed.end(), one, next);
    } else {
      const std::size_t first = placed.size();
      for (const std::uint32_t same = from_window->scan_index;
           from_window != window.segments.end() && from_window->scan_index == same; ++from_window) {
        Segment segment = from_window->segment;
        // A packet's offset counts from the start of its scan, which is later for the piece.
        auto& packets =
            placement.packets.emplace_back(segment.packets.begin(), segment.packets.end());
        for (Packet& packet : packets) {
          packet.offset -= static_cast<std::uint32_t>(piece.scan.base - window_scan.base);
        }
        segment.packets = packets;
        placed.push_back({segment, index, from_window->attribution});
      }
      placed[first].segment.start_kind = whole.start_kind;
    }
    one = next;
  }
}

// An AUX record with the PARTIAL flag says that its trace has gaps, but not where.
void doubt_partial_trace(std::span<const PartialTrace> partials,
                         std::vector<PlacedSegment>& placed) {
  for (PlacedSegment& one : placed) {
    while (!partials.empty() && partials[0].end <= one.segment.offset)
      partials = partials.subspan(1);
    if (partials.empty()) return;
    if (one.segment.end_offset >= partials[0].begin) {
      one.attribution.put_in_doubt(Doubt::partial_trace, Rule::lost_records);
    }
  }
}

// A record that took effect before one segment of a slice also did before the next.
void keep_ticks_in_order(std::vector<PlacedSegment>& placed) {
  for (std::size_t i = 1; i < placed.size(); ++i) {
    const Attribution& before = placed[i - 1].attribution;
    Attribution& now = placed[i].attribution;
    if (now.slice == before.slice && now.thread == before.thread)
      now.tick = std::max(now.tick, before.tick);
  }
}

}  // namespace

// Asks once for all of them. False, with nothing placed, if they may differ.
bool Placer::place_alike(std::span<const Segment> segments, std::uint32_t index,
                         std::vector<PlacedSegment>& placed) {
  const std::optional<Attribution> common = finder_.attribute_all(segments);
  if (!common) return false;
  for (const Segment& segment : segments) {
    placed.emplace_back(segment, index++, *common).attribution.tick =
        std::max(common->tick, Tick{raw(segment.earliest)});
  }
  return true;
}

bool Placer::place_alone(const BufferTrace& trace, const Piece& piece, const ScannedPiece& scanned,
                         bool searches_all, Placement& result) {
  finder_.select(trace, trace.stretches()[piece.stretch]);
  const auto& segments = scanned.scan.segments;
  std::vector<PlacedSegment>& placed = result.segments;
  placed.clear();
  result.packets.clear();
  std::optional<std::uint32_t> first;
  std::uint32_t last = 0;
  bool threads_compete = false;
  for (std::uint32_t i = 0, tried_until = 0; i < segments.size(); ++i) {
    const Candidates& found = finder_.find(segments[i]);
    PlacedSegment& one = placed.emplace_back(segments[i], i);
    // Constructed in place, since reading a copy back would stall.
    new (&one.attribution) Attribution(finder_.attribute(found.all[0], found.all[0].versions));
    if (!found.needs_search) {
      if (i < tried_until) continue;
      const auto rest = std::span(segments).subspan(i + 1);
      const auto alike = rest.first(finder_.count_in_same_slice(rest));
      tried_until = i + static_cast<std::uint32_t>(alike.size());
      if (alike.size() >= least_alike && place_alike(alike, i + 1, placed)) i = tried_until;
      continue;
    }
    first = first.value_or(i);
    last = i;
    threads_compete = threads_compete || found.all.size() > 1;
  }
  if (!first) return false;

  // Start one segment early, to learn where its thread stopped, and then go back to a PSB, where
  // the return stack is known to be empty.
  std::uint32_t start = searches_all || *first == 0 ? 0 : *first - 1;
  while (start > 0 && !segments[start].after_psb) --start;
  unsearched_.assign(placed.begin() + last, placed.end());
  placed.erase(placed.begin() + start, placed.end());
  const bool needs_window =
      search_.place(trace, scanned.scan, scanned.end, start, last, threads_compete, result);
  placed.insert(placed.end(), unsearched_.begin() + (placed.back().scan_index + 1 - last),
                unsearched_.end());
  return needs_window;
}

const Placer::Window& Placer::window_around(const BufferTrace& trace, const Piece& piece) {
  const Stretch& stretch = trace.stretches()[piece.stretch];
  const std::uint64_t block = (piece.begin - stretch.begin) / window_block * window_block;
  const Piece extent{piece.stretch, stretch.begin + block - std::min(block, window_block),
                     std::min(stretch.end, stretch.begin + block + 2 * window_block)};
  const auto kept = std::find_if(windows_.begin(), windows_.end(), [&](const Window& window) {
    return window.trace == &trace && window.extent == extent;
  });
  if (kept != windows_.end()) {
    windows_.splice(windows_.begin(), windows_, kept);
  } else {
    if (windows_.size() == windows_kept) windows_.pop_back();
    Window window{&trace, extent};
    scanner_.scan(trace, extent, window.scanned);
    place_alone(trace, extent, window.scanned, true, window.placement);
    windows_.push_front(std::move(window));
  }
  return windows_.front();
}

void Placer::place(const BufferTrace& trace, const Piece& piece, const ScannedPiece& scanned,
                   Placement& result) {
  const Stretch& stretch = trace.stretches()[piece.stretch];
  const bool is_all = piece.begin == stretch.begin && piece.end == stretch.end;
  if (place_alone(trace, piece, scanned, is_all, result) && !is_all) {
    const Window& window = window_around(trace, piece);
    take_from_window(window.scanned.scan, window.placement, scanned, result);
  }
  keep_ticks_in_order(result.segments);
  doubt_partial_trace(trace.partial_after(scanned.begin), result.segments);
}

}  // namespace ptsb::flow
