#include "place/placer.hpp"

#include <algorithm>

namespace ptsb::flow {
namespace {

// A window is a block of this size with as much again on each side. Blocks are fixed, so that the
// result does not depend on which job places which piece.
constexpr std::uint64_t window_block = 128 << 10;
constexpr std::size_t windows_kept = 4;

// Replaces the placement of a piece with what the search of the window around it found. A segment
// that the window's scan cut differently keeps the placement that it has.
void take_from_window(const Scan& window_scan, const Placement& window, const ScannedPiece& piece,
                      Placement& placement) {
  const std::vector<Part> alone = std::exchange(placement.parts, {});
  std::vector<Part>& parts = placement.parts;
  auto wide = std::partition_point(window.parts.begin(), window.parts.end(), [&](const Part& part) {
    return window_scan.segments[part.scanned].offset < piece.begin;
  });
  for (auto part = alone.begin(); part != alone.end();) {
    const std::uint32_t index = part->scanned;
    const Segment& whole = piece.scan.segments[index];
    const auto next = std::find_if(part, alone.end(), [&](auto& p) { return p.scanned != index; });
    const auto in_window = [&]() -> const Segment& { return window_scan.segments[wide->scanned]; };
    while (wide != window.parts.end() && in_window().offset < whole.offset) ++wide;
    if (wide == window.parts.end() || in_window().offset != whole.offset ||
        in_window().end_offset != whole.end_offset) {
      parts.insert(parts.end(), part, next);
    } else {
      const std::size_t first = parts.size();
      for (const std::uint32_t same = wide->scanned;
           wide != window.parts.end() && wide->scanned == same; ++wide) {
        parts.push_back({wide->segment, index, wide->attribution});
      }
      parts[first].segment.entry = whole.entry;
    }
    part = next;
  }
}

// The kernel paused this trace at places that it does not mark.
void doubt_partial_trace(std::span<const PartialTrace> partials, std::vector<Part>& parts) {
  for (Part& part : parts) {
    while (!partials.empty() && partials[0].end <= part.segment.offset)
      partials = partials.subspan(1);
    if (partials.empty()) return;
    if (part.segment.end_offset >= partials[0].begin) {
      part.attribution.put_in_doubt(Doubt::partial_trace, Rule::lost_records);
    }
  }
}

// What the sideband has done by one part of a slice, it has done by the next.
void keep_ticks_in_order(std::vector<Part>& parts) {
  for (std::size_t i = 1; i < parts.size(); ++i) {
    const Attribution& before = parts[i - 1].attribution;
    Attribution& now = parts[i].attribution;
    if (now.slice == before.slice && now.thread == before.thread)
      now.tick = std::max(now.tick, before.tick);
  }
}

}  // namespace

bool Placer::place_alone(const BufferTrace& trace, const Piece& piece, const ScannedPiece& scanned,
                         bool searches_all, Placement& result) {
  finder_.select(trace, trace.stretches()[piece.stretch]);
  const auto& segments = scanned.scan.segments;
  std::vector<Part>& parts = result.parts;
  parts.clear();
  result.packets.clear();
  std::optional<std::uint32_t> first;
  std::uint32_t last = 0;
  for (std::uint32_t i = 0; i < segments.size(); ++i) {
    const Candidates& found = finder_.find(segments[i]);
    parts.push_back({segments[i], i, finder_.attribute(found.all[0], found.all[0].versions)});
    if (!found.needs_search) continue;
    first = first.value_or(i);
    last = i;
  }
  if (!first) return false;

  // The segment before says where its thread stopped, and a PSB empties the return stack.
  std::uint32_t start = searches_all || *first == 0 ? 0 : *first - 1;
  while (start > 0 && !segments[start].synced) --start;
  unsearched_.assign(parts.begin() + last, parts.end());
  parts.resize(start);
  const bool open = search_.place(trace, scanned.scan, scanned.end, start, last, result);
  parts.insert(parts.end(), unsearched_.begin() + (parts.back().scanned + 1 - last),
               unsearched_.end());
  return open;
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
  keep_ticks_in_order(result.parts);
  doubt_partial_trace(trace.partial_after(scanned.begin), result.parts);
}

}  // namespace ptsb::flow
