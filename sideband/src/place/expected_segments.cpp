#include "place/expected_segments.hpp"

#include <algorithm>

namespace ptsb::flow {
namespace {

constexpr std::size_t pieces_kept = 4;
constexpr std::uint64_t most_packet_size = 16;

StartEvent start_event_of(const Segment& segment, const PlacedSegment* before) {
  if (segment.start_kind == Segment::Start::enabled) return StartEvent::enabled;
  if (segment.after_psb) return StartEvent::psb;
  if (segment.start_kind == Segment::Start::resync) return StartEvent::overflow;
  const bool interrupted =
      before != nullptr && before->segment.end_kind == Segment::End::interrupted;
  return interrupted ? StartEvent::async_branch : StartEvent::none;
}

// How far libipt may have read before it passes the cut at this segment's start. The TNT packet
// with the cut serves both sides, and libipt reads one more packet ahead.
std::uint64_t read_before_cut(const Scan& scan, const Segment& segment) {
  int later = 0;
  for (const Packet& packet : segment.packets) {
    const std::uint64_t offset = scan.base + packet.offset;
    if (packet.is_branch() && offset > segment.offset && ++later == 2) return offset + 1;
  }
  return segment.end_offset + most_packet_size;
}

}  // namespace

ExpectedSegments::ExpectedSegments(const Timeline& timeline, const TraceConfig& config,
                                   const code::CodeFinder& code,
                                   std::span<const BufferTrace> traces, std::uint32_t buffer)
    : trace_(traces[buffer]),
      pieces_(trace_.pieces()),
      walker_(code, blocks_, config),
      scanner_(config),
      placer_(timeline, config, code, traces, walker_) {}

std::optional<ExpectedSegments::Index> ExpectedSegments::after(std::optional<Index> index) {
  for (Index next = index ? Index{index->piece, index->segment + 1} : Index{};
       next.piece < pieces_.size(); next = {next.piece + 1, 0}) {
    if (next.segment < of(next.piece).size()) return next;
  }
  return {};
}

std::optional<ExpectedSegments::Index> ExpectedSegments::up_to(std::uint64_t offset) {
  const auto later = std::ranges::upper_bound(pieces_, offset, {}, &Piece::begin);
  for (auto piece = static_cast<std::size_t>(later - pieces_.begin()); piece-- > 0;) {
    const auto all = of(piece);
    const auto end = std::ranges::upper_bound(all, offset, {}, &ExpectedSegment::offset);
    if (end != all.begin()) return Index{piece, static_cast<std::size_t>(end - all.begin()) - 1};
  }
  return {};
}

std::optional<ExpectedSegments::Index> ExpectedSegments::before(Index index) {
  while (index.segment == 0) {
    if (index.piece-- == 0) return {};
    index.segment = of(index.piece).size();
  }
  return Index{index.piece, index.segment - 1};
}

std::span<const ExpectedSegment> ExpectedSegments::of(std::size_t piece) {
  if (const auto kept = kept_.find(piece); kept != kept_.end()) return kept->second;
  if (kept_.size() == pieces_kept) {
    kept_.erase(kept_.begin()->first < piece ? kept_.begin() : std::prev(kept_.end()));
  }
  return kept_.emplace(piece, place_piece(pieces_[piece])).first->second;
}

std::vector<ExpectedSegment> ExpectedSegments::place_piece(const Piece& piece) {
  scanner_.scan(trace_, piece, scanned_);
  placer_.place(trace_, piece, scanned_, placement_);
  const Scan& scan = scanned_.scan;
  std::vector<ExpectedSegment> all;
  WalkState at;
  std::uint64_t timestamp = 0;
  const PlacedSegment* before = nullptr;
  for (const PlacedSegment& placed : placement_.segments) {
    const auto& [segment, scan_index, attribution] = placed;
    Mode& mode = modes_.try_emplace(attribution.code.program, Mode::bits64).first->second;
    if (!segment.kernel) mode = segment.mode;
    ExpectedSegment& expected = all.emplace_back(
        ExpectedSegment{.running = {.code = {attribution.code, mode},
                                    .doubt = attribution.doubt_or_unknown_thread()},
                        .start_event = start_event_of(segment, before),
                        .kernel = segment.kernel,
                        .open_ended = segment.end_kind == Segment::End::at_last_packet,
                        .begin = segment.begin,
                        .latest_begin = segment.latest_begin,
                        .offset = segment.offset,
                        .first_branch = segment.end_offset,
                        .timestamp_before = timestamp});
    if (attribution.thread != nullptr) {
      expected.running.thread = attribution.thread->at(attribution.tick);
    }
    if (before != nullptr && before->scan_index == scan_index &&
        before->segment.end_kind == Segment::End::at_address) {
      expected.read_ahead_end = read_before_cut(scan, segment);
    }
    before = &placed;
    for (const Packet& packet : segment.packets) {
      const std::uint64_t offset = scan.base + packet.offset;
      if (packet.is_branch()) expected.first_branch = std::min(expected.first_branch, offset);
      if (packet.kind == Packet::Kind::timestamp) timestamp = offset;
    }
    walk(placed, at, expected);
  }
  return all;
}

void ExpectedSegments::walk(const PlacedSegment& placed, WalkState& at, ExpectedSegment& expected) {
  runs_.size = 0;
  const WalkResult& walked = walker_.walk(scanned_.scan, placed.segment, placed.attribution.code,
                                          {.keep_runs = false}, at, runs_);
  expected.replaced = walker_.code().dependence().replaced;
  if (!expected.begin && runs_.size != 0) expected.begin = runs_.data()->address;
  if (walked.sequences.size() == 1 && !walked.sequences[0].error) {
    expected.instructions = walked.sequences[0].instructions;
  }
  Doubt& doubt = expected.running.doubt;
  if (doubt == Doubt::none && (walked.mismatched || placed.segment.damaged))
    doubt = Doubt::mismatch;
  if (doubt == Doubt::none && walker_.code().dependence().assumed) doubt = Doubt::assumed_code;
}

}  // namespace ptsb::flow
