// The placed parts of one buffer, as a libipt decoder comes to them.
#pragma once

#include <map>

#include "place/placer.hpp"

namespace ptsb::flow {

// All that an image is made from.
struct ImageCode {
  CodeView view;
  Mode mode = Mode::bits64;  // of its user code, which picks the vdso

  auto operator<=>(const ImageCode&) const = default;
};

struct ThreadAndCode {
  Thread thread;
  ImageCode code;
  Doubt doubt = Doubt::none;
};

// The event that libipt reports where a passage begins.
enum class StartEvent : std::uint8_t { none, enabled, async_branch, psb, overflow };

// Flow in one thread, one privilege level and one version of the code.
struct ExpectedSegment {
  ThreadAndCode placement;
  StartEvent start_event = StartEvent::none;
  bool kernel = false;
  bool open_ended = false;  // libipt may run on past its last instruction
  std::optional<Address> begin;
  std::optional<std::uint64_t> instructions;  // missing if flow is lost in it
  ByLayer<std::uint32_t> replaced{};          // as in Reliance
  Time latest_begin{};
  // Offsets of packets.
  std::uint64_t offset = 0, first_branch = 0, stamp_before = 0;
  std::uint64_t unsure_until = 0;  // libipt can report offsets below this before it begins
};

// Places pieces as they are asked for, and keeps a few.
class ExpectedSegments {
 public:
  struct Index {
    std::size_t piece = 0, passage = 0;
    auto operator<=>(const Index&) const = default;
  };

  ExpectedSegments(const Timeline& timeline, const TraceConfig& config,
                   const code::CodeFinder& code, std::span<const BufferTrace> traces,
                   std::uint32_t buffer);

  // This one and the rest of its piece, valid until the next call. The first passage of each piece
  // has a herald.
  std::span<const ExpectedSegment> from(Index index) {
    return of(index.piece).subspan(index.passage);
  }
  ExpectedSegment operator[](Index index) { return from(index).front(); }

  // With no index, the first.
  std::optional<Index> after(std::optional<Index> index);
  // The last whose first packet starts at `offset` or before.
  std::optional<Index> up_to(std::uint64_t offset);
  std::optional<Index> before(Index index);

 private:
  std::span<const ExpectedSegment> of(std::size_t piece);
  std::vector<ExpectedSegment> place(const Piece& piece);
  void walk(const Part& part, Position& at, ExpectedSegment& passage);

  const BufferTrace& trace_;
  std::vector<Piece> pieces_;
  SegmentWalker walker_;
  PieceScanner scanner_;
  Placer placer_;
  ScannedPiece scanned_;
  Placement placement_;
  RunBuffer runs_;
  std::map<std::size_t, std::vector<ExpectedSegment>> kept_;
  std::map<const Program*, Mode> modes_;  // that each ran in last
};

}  // namespace ptsb::flow
