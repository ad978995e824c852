// The work of one job on one piece of trace: it scans, places and walks the piece, and turns the
// result into batches, events and gaps.
#pragma once

#include <new>

#include "deliver/decoded_piece.hpp"
#include "deliver/moved_code.hpp"
#include "deliver/pauses.hpp"
#include "deliver/selection.hpp"
#include "place/placer.hpp"

namespace ptsb::flow {

// Each job has its own.
class PieceDecoder {
 public:
  PieceDecoder(const Timeline& timeline, const TraceConfig& config, const code::CodeFinder& code,
               SharedBlocks& blocks, std::span<const BufferTrace> traces,
               const Selection& selection)
      : timeline_(timeline),
        config_(config),
        traces_(traces),
        selection_(selection),
        walker_(code, blocks, config),
        scanner_(config),
        placer_(timeline, config, code, traces, walker_, selection.options().explanations,
                selection.options().counts_only && selection.options().walker == Walker::graph
                    ? &counted_
                    : nullptr) {}

  void decode(std::uint32_t buffer, const Piece& piece, Purpose purpose, DecodedPiece& result);

 private:
  // The thread that the next items belong to, and where they go in the merge.
  struct Owner {
    const Slice* slice = nullptr;
    const ThreadLife* life = nullptr;
    Thread thread;
    Tick tick{};
    Time order{};
  };

  void set_owner(const PlacedSegment& placed);
  [[nodiscard]] Interval interval_at(std::uint64_t offset, Time earliest, Time latest) const;
  [[nodiscard]] Owner owner_at(std::uint64_t offset, Time time) const;
  [[nodiscard]] Owner owner_during(const Interval& when, Time time, bool in_user_code) const;
  void find_code_of(Event& event, const Interval& when);
  [[nodiscard]] Owner owner_in(const Slice* slice, const ThreadLife* life, Tick tick,
                               Time time) const;
  [[nodiscard]] Time last_time() const;
  [[nodiscard]] Place place_at(std::uint64_t offset, Time time) const;

  [[nodiscard]] std::optional<GapCause> loss_after(const Piece& piece) const;
  [[nodiscard]] bool loses_trace(const Piece& piece) const;
  [[nodiscard]] bool runs_suspect_code(const DecodedItem& decoded) const;
  bool add_all(const Piece& piece, bool keep_runs);
  void add_start(const Piece& piece);
  void add_end(const Piece& piece);
  void add_event(const TraceEvent& found, const PlacedSegment* next);
  void add_enabled(const Segment& scanned, const PlacedSegment& next);
  void add_disabled(const Segment& scanned);
  void add_trace_switch(Event::Kind kind, std::uint64_t offset, Time time,
                        const std::optional<Address>& to);
  void add_untraced_span(const UntracedSpan& span);
  bool may_end_in_mremap(const Block* block) {
    return block->ending == Ending::far_call &&
           mremap_blocks_.get(block, {}, [&] { return flow::may_end_in_mremap(*block); });
  }
  WalkResult& walk(const Segment& segment, const CodeView& code, WalkState& at, bool keep_runs);
  bool add_segment(const PlacedSegment& placed, WalkState& at, bool keep_runs);
  void add_walk_error(const PlacedSegment& placed, const WalkError& error, bool blames_file);
  void join_uncertain_batches();
  [[nodiscard]] bool follows_own_batch(const Program* program) const;
  [[nodiscard]] bool resumes_last_batch(const PlacedSegment& placed, const WalkResult& walked);
  void join_last_batch(const RunSequence& sequence);
  [[nodiscard]] bool is_like_the_one_before(const PlacedSegment& placed) const;
  std::size_t join_system_calls(std::span<const PlacedSegment> next, WalkState& at);
  void add_runs(const PlacedSegment& placed, const RunSequence& sequence, Doubt doubt,
                std::unique_ptr<UnwalkedSegment>& unwalked);
  // `runs` are all of the sequence's, or a part.
  void add_batch(const PlacedSegment& placed, const RunSequence& sequence,
                 std::span<const Run> runs, Doubt doubt, bool wanted,
                 std::unique_ptr<UnwalkedSegment>& unwalked);
  std::unique_ptr<UnwalkedSegment> count_if_long(const Segment& segment, const CodeView& code,
                                                 WalkState& at);
  // Says where the thread of the last item should go on.
  void note_resumption(const Run& last, const RunSequence& sequence) {
    std::optional<Address>& address = result_->items.back().resume.address;
    if (last.block->ending == Ending::far_call) {
      address = last.address + last.block->size;
    } else {
      address = sequence.next;
    }
  }
  void add_gap(Gap gap);
  template <class Kind>
  Kind& add(std::uint64_t offset, Time time);
  void select_last(bool wanted);
  [[nodiscard]] bool follows_batch() const {
    return !result_->items.empty() && std::holds_alternative<Batch>(result_->items.back().item);
  }
  void skip_event(Time time) {
    skipped_time_ = std::max(time, owner_.order);
    items_at_skip_ = result_->items.size();
  }
  [[nodiscard]] bool can_skip(const TraceEvent& found) const;

  const Timeline& timeline_;
  const TraceConfig& config_;
  std::span<const BufferTrace> traces_;
  const Selection& selection_;
  SegmentWalker walker_;
  PieceScanner scanner_;
  CountedWalks counted_;
  Placer placer_;
  ScannedPiece scanned_;
  Placement placement_;

  std::uint32_t buffer_ = 0;
  const BufferTrace* trace_ = nullptr;
  const Stretch* stretch_ = nullptr;
  DecodedPiece* result_ = nullptr;
  LookupCache<bool> mremap_blocks_;
  bool counts_long_segments_ = false;
  bool skips_events_ = false;
  bool keeps_strides_ = false;
  bool joins_batches_ = false;
  std::size_t open_batch_ = 0;              // the item that later flow may join, from 1
  const PlacedSegment* unusual_ = nullptr;  // the last that join_system_calls() could not take
  bool is_unbroken_ = false;                // the piece shows no loss of trace
  Time skipped_time_{};  // of the last event that was left out, if no item has followed it
  std::size_t items_at_skip_ = 0;  // how many came before that event
  Owner owner_;
  bool needs_runs_ = false;  // counting was not enough for the last piece
  // What the FUP of the last segment names.
  struct AtFup {
    bool ran = false;
    const Block* unproven_int = nullptr;
    Doubt doubt = Doubt::none;
    const Block* block = nullptr;
  } at_fup_;
  std::set<const ThreadLife*> ran_assumed_code_;  // since the last PSB
  std::set<const CodeFile*> suspect_files_;       // files that the piece's trace contradicts
  // The index of each batch's first run. Pointers would not do, since the runs move as their buffer
  // grows.
  std::vector<std::size_t> first_runs_;
};

// The item is filled in where it stays: moving a variant costs as much as walking a short segment.
template <class Kind>
Kind& PieceDecoder::add(std::uint64_t offset, Time time) {
  DecodedItem& decoded = result_->items.emplace_back(std::in_place_type<Kind>);
  decoded.order = owner_.order;
  decoded.tick = owner_.tick;
  decoded.slice = owner_.slice;
  if (owner_.slice != nullptr) decoded.sequence = owner_.slice->sequence;
  decoded.thread = owner_.life;
  skipped_time_ = {};
  Kind& item = *std::get_if<Kind>(&decoded.item);
  new (&item.place) Place(place_at(offset, time));
  return item;
}

}  // namespace ptsb::flow
