#include "place/placer.hpp"

#include <algorithm>

#include "packets/psb.hpp"

namespace ptsb::flow {
namespace {

// A window is a block of this size with as much again on each side. Blocks are fixed, so that the
// result does not depend on which job places which piece.
constexpr std::uint64_t window_block = 128 << 10;
constexpr std::size_t windows_kept = 4;

// Takes the window's parts for the segments of the piece.
void copy_parts(const PlacedPiece& window, PlacedPiece& piece) {
  const std::vector<Part> alone = std::exchange(piece.parts, {});
  std::vector<Step>& steps = piece.scan.steps;
  auto wide = std::partition_point(window.parts.begin(), window.parts.end(), [&](const Part& part) {
    return window.scan.segments[part.scanned].offset < piece.begin;
  });
  for (auto part = alone.begin(); part != alone.end();) {
    const std::uint32_t index = part->scanned;
    const Segment& whole = piece.scan.segments[index];
    const auto next = std::find_if(part, alone.end(), [&](auto& p) { return p.scanned != index; });
    const auto scanned = [&]() -> const Segment& { return window.scan.segments[wide->scanned]; };
    while (wide != window.parts.end() && scanned().offset < whole.offset) ++wide;
    if (wide == window.parts.end() || scanned().offset != whole.offset ||
        scanned().end_offset != whole.end_offset) {
      piece.parts.insert(piece.parts.end(), part, next);
    } else {
      const std::size_t first = piece.parts.size();
      for (const std::uint32_t same = wide->scanned;
           wide != window.parts.end() && wide->scanned == same; ++wide) {
        Segment& segment =
            piece.parts.emplace_back(Part{wide->segment, index, wide->attribution}).segment;
        steps.insert(steps.end(), window.scan.steps.begin() + segment.first_step,
                     window.scan.steps.begin() + segment.end_step);
        segment.first_step =
            static_cast<std::uint32_t>(steps.size()) - (segment.end_step - segment.first_step);
        segment.end_step = static_cast<std::uint32_t>(steps.size());
      }
      piece.parts[first].segment.entry = whole.entry;
    }
    part = next;
  }
}

// The kernel paused this trace at places that it does not mark.
void doubt_partial_trace(const BufferTrace& trace, PlacedPiece& piece) {
  auto partials = trace.partial_after(piece.begin);
  for (Part& part : piece.parts) {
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

void Placer::scan(const BufferTrace& trace, const Piece& piece, PlacedPiece& result) {
  const Stretch& stretch = trace.stretches()[piece.stretch];
  const auto first = trace.start_of(piece);
  result.begin = result.end = first.value_or(piece.end);
  result.over_limit = false;
  bytes_.clear();
  if (first) {
    const std::uint64_t limit = piece.end + BufferTrace::most_between_psbs;
    const auto next = trace.next_psb(stretch, piece.end, limit);
    result.over_limit = !next && limit < stretch.end;
    result.end = next.value_or(std::min(limit, stretch.end));
    trace.copy(*first, next ? std::min(stretch.end, *next + most_psb_header_size) : result.end,
               bytes_);
  }
  result.ends_tracing =
      scan_trace({bytes_, result.end - result.begin, result.begin, trace.reference(result.end)},
                 config_, result.scan);
}

bool Placer::place_alone(const BufferTrace& trace, const Piece& piece, bool searches_all,
                         PlacedPiece& result) {
  scan(trace, piece, result);
  finder_.select(trace, trace.stretches()[piece.stretch]);
  const auto& segments = result.scan.segments;
  std::vector<Part>& parts = result.parts;
  parts.clear();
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
  const bool open = search_.place(trace, result.scan, result.end, start, last, parts);
  parts.insert(parts.end(), unsearched_.begin() + (parts.back().scanned + 1 - last),
               unsearched_.end());
  return open;
}

const PlacedPiece& Placer::window_around(const BufferTrace& trace, const Piece& piece) {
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
    place_alone(trace, extent, true, window.placed);
    windows_.push_front(std::move(window));
  }
  return windows_.front().placed;
}

void Placer::place(const BufferTrace& trace, const Piece& piece, PlacedPiece& result) {
  const Stretch& stretch = trace.stretches()[piece.stretch];
  const bool is_all = piece.begin == stretch.begin && piece.end == stretch.end;
  if (place_alone(trace, piece, is_all, result) && !is_all) {
    copy_parts(window_around(trace, piece), result);
  }
  keep_ticks_in_order(result.parts);
  doubt_partial_trace(trace, result);
}

}  // namespace ptsb::flow
