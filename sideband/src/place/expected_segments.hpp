// Places one buffer for a libipt decoder that the caller runs. Each placed segment is described by
// what that decoder will report for it, so that DecoderFollower can recognise it.
#pragma once

#include <map>

#include "place/image_code.hpp"
#include "place/placer.hpp"

namespace ptsb::flow {

struct ThreadAndCode {
  Thread thread;
  ImageCode code;
  Doubt doubt = Doubt::none;
};

// The event that libipt reports where a segment begins. It has none for a system call or its
// return, or where placement has cut a segment.
enum class StartEvent : std::uint8_t { none, enabled, async_branch, psb, overflow };

// A placed segment, as a libipt decoder will see it.
struct ExpectedSegment {
  ThreadAndCode running;
  StartEvent start_event = StartEvent::none;
  bool kernel = false;
  bool open_ended = false;  // libipt may run on past its last instruction
  std::optional<Address> begin;
  std::optional<std::uint64_t> instructions;  // missing if flow is lost in it
  ByLayer<std::uint32_t> replaced{};          // as in VersionDependence
  Time latest_begin{};
  // The offsets of its first packet, its first TNT or TIP, and the last timestamp before it.
  std::uint64_t offset = 0, first_branch = 0, timestamp_before = 0;
  // After a cut, libipt reads ahead. While it reports an offset below this, it may still be in the
  // segment before.
  std::uint64_t read_ahead_end = 0;
};

// All segments of a buffer. It places pieces as they are asked for, and caches a few.
class ExpectedSegments {
 public:
  struct Index {
    std::size_t piece = 0, segment = 0;
    auto operator<=>(const Index&) const = default;
  };

  ExpectedSegments(const Timeline& timeline, const TraceConfig& config,
                   const code::CodeFinder& code, std::span<const BufferTrace> traces,
                   std::uint32_t buffer);

  // This segment and the rest of its piece, valid until the next call. The first segment of each
  // piece has a start event.
  std::span<const ExpectedSegment> from(Index index) {
    return of(index.piece).subspan(index.segment);
  }
  ExpectedSegment operator[](Index index) { return from(index).front(); }

  // The next segment, or with no index the first.
  std::optional<Index> after(std::optional<Index> index);
  // The last segment whose first packet starts at or before `offset`.
  std::optional<Index> up_to(std::uint64_t offset);
  std::optional<Index> before(Index index);

 private:
  std::span<const ExpectedSegment> of(std::size_t piece);
  std::vector<ExpectedSegment> place_piece(const Piece& piece);
  void walk(const PlacedSegment& placed, WalkState& at, ExpectedSegment& expected);

  const BufferTrace& trace_;
  std::vector<Piece> pieces_;
  SharedBlocks blocks_;
  SegmentWalker walker_;
  PieceScanner scanner_;
  Placer placer_;
  ScannedPiece scanned_;
  Placement placement_;
  RunBuffer runs_;
  std::map<std::size_t, std::vector<ExpectedSegment>> kept_;
  std::map<const Program*, Mode> modes_;  // the mode that each program last ran in
};

}  // namespace ptsb::flow
