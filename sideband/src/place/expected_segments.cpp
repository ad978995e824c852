#include "place/expected_segments.hpp"

#include <algorithm>

namespace ptsb::flow {
namespace {

constexpr std::size_t pieces_kept = 4;
constexpr std::uint64_t most_packet_size = 16;

StartEvent herald_of(const Segment& segment, const Part* before) {
  if (segment.entry == Segment::Entry::enabled) return StartEvent::enabled;
  if (segment.synced) return StartEvent::psb;
  if (segment.entry == Segment::Entry::fresh) return StartEvent::overflow;
  const bool interrupted = before != nullptr && before->segment.exit == Segment::Exit::interrupted;
  return interrupted ? StartEvent::async_branch : StartEvent::none;
}

// The packet of bits that a cut lies in serves both sides, and libipt reads one more ahead.
std::uint64_t read_before_cut(const Scan& scan, const Segment& segment) {
  int later = 0;
  for (const Step& step : segment.steps) {
    const std::uint64_t offset = scan.base + step.offset;
    if (step.is_branch() && offset > segment.offset && ++later == 2) return offset + 1;
  }
  return segment.end_offset + most_packet_size;
}

}  // namespace

ExpectedSegments::ExpectedSegments(const Timeline& timeline, const TraceConfig& config,
                                   const code::CodeFinder& code,
                                   std::span<const BufferTrace> traces, std::uint32_t buffer)
    : trace_(traces[buffer]),
      pieces_(trace_.pieces()),
      walker_(code, config),
      scanner_(config),
      placer_(timeline, config, code, traces, walker_) {}

std::optional<ExpectedSegments::Index> ExpectedSegments::after(std::optional<Index> index) {
  for (Index next = index ? Index{index->piece, index->passage + 1} : Index{};
       next.piece < pieces_.size(); next = {next.piece + 1, 0}) {
    if (next.passage < of(next.piece).size()) return next;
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
  while (index.passage == 0) {
    if (index.piece-- == 0) return {};
    index.passage = of(index.piece).size();
  }
  return Index{index.piece, index.passage - 1};
}

std::span<const ExpectedSegment> ExpectedSegments::of(std::size_t piece) {
  if (const auto kept = kept_.find(piece); kept != kept_.end()) return kept->second;
  if (kept_.size() == pieces_kept) {
    kept_.erase(kept_.begin()->first < piece ? kept_.begin() : std::prev(kept_.end()));
  }
  return kept_.emplace(piece, place(pieces_[piece])).first->second;
}

std::vector<ExpectedSegment> ExpectedSegments::place(const Piece& piece) {
  scanner_.scan(trace_, piece, scanned_);
  placer_.place(trace_, piece, scanned_, placement_);
  const Scan& scan = scanned_.scan;
  std::vector<ExpectedSegment> passages;
  Position at;
  std::uint64_t stamp = 0;
  const Part* before = nullptr;
  for (const Part& part : placement_.parts) {
    const auto& [segment, scanned, attribution] = part;
    Mode& mode = modes_.try_emplace(attribution.code.program, Mode::bits64).first->second;
    if (!segment.kernel) mode = segment.mode;
    ExpectedSegment& passage = passages.emplace_back(
        ExpectedSegment{.placement = {.code = {attribution.code, mode},
                                      .doubt = attribution.doubt_or_unknown_thread()},
                        .start_event = herald_of(segment, before),
                        .kernel = segment.kernel,
                        .open_ended = segment.exit == Segment::Exit::last_step,
                        .begin = segment.begin,
                        .latest_begin = segment.latest_begin,
                        .offset = segment.offset,
                        .first_branch = segment.end_offset,
                        .stamp_before = stamp});
    if (attribution.thread != nullptr) {
      passage.placement.thread = attribution.thread->at(attribution.tick);
    }
    if (before != nullptr && before->scanned == scanned &&
        before->segment.exit == Segment::Exit::reaches) {
      passage.unsure_until = read_before_cut(scan, segment);
    }
    before = &part;
    for (const Step& step : segment.steps) {
      const std::uint64_t offset = scan.base + step.offset;
      if (step.is_branch()) passage.first_branch = std::min(passage.first_branch, offset);
      if (step.kind == Step::Kind::stamp) stamp = offset;
    }
    walk(part, at, passage);
  }
  return passages;
}

void ExpectedSegments::walk(const Part& part, Position& at, ExpectedSegment& passage) {
  runs_.size = 0;
  const Walked& walked = walker_.walk(scanned_.scan, part.segment, part.attribution.code,
                                      Walker::graph, at, runs_, false);
  passage.replaced = walker_.code().reliance().replaced;
  if (!passage.begin && runs_.size != 0) passage.begin = runs_.data()->address;
  if (walked.legs.size() == 1 && !walked.legs[0].fault) {
    passage.instructions = walked.legs[0].instructions;
  }
  Doubt& doubt = passage.placement.doubt;
  if (doubt == Doubt::none && (walked.mismatched || part.segment.damaged)) doubt = Doubt::mismatch;
}

}  // namespace ptsb::flow
